package daemon

import (
	"io"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/holdfast-mcp/holdfast/internal/statedir"
)

const (
	logFile   = "daemon.log"
	auditFile = "audit.jsonl"
)

// OpenLog returns the log of a background daemon: two files of at most 5 MiB, for the user alone.
func OpenLog(dir statedir.Dir) io.WriteCloser {
	return &lumberjack.Logger{Filename: dir.Path(logFile), MaxSize: 5, MaxBackups: 1}
}

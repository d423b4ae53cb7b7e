package telemetry

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	// The log is ten files of at most auditMiB, beside the current one. A line with two whole messages must fit.
	auditMiB     = 160
	auditBackups = 10
	// auditQueueBytes is how far the disk may fall behind.
	auditQueueBytes = 256 << 20
	auditLinger     = 50 * time.Millisecond
	auditWriteBytes = 256 << 10
)

var errAuditBehind = errors.New("the disk is too slow")

// audit writes the audit log, and rotates it.
type audit struct {
	queue *queue[line]
	file  *lumberjack.Logger
	lost  func(lines int, err error)

	// Only the queue's goroutine uses these.
	buffer  bytes.Buffer
	encoder jsontext.Encoder
}

func newAudit(path string, lost func(lines int, err error)) *audit {
	a := &audit{file: &lumberjack.Logger{Filename: path, MaxSize: auditMiB, MaxBackups: auditBackups}, lost: lost}
	if endsMidLine(path) {
		_, _ = a.file.Write([]byte("\n")) // a disk that refuses this is reported with the first line
	}
	a.queue = newQueue(auditQueueBytes, auditLinger, a.flush)
	return a
}

// endsMidLine reports whether a crash has left a line that would spoil the next one.
func endsMidLine(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if _, err := file.Seek(-1, io.SeekEnd); err != nil {
		return false
	}
	last, _ := io.ReadAll(file)
	return string(last) != "\n"
}

func (a *audit) write(l *line) {
	const plainLine = 512
	a.queue.put(l, plainLine+len(l.Arguments)+len(l.Result))
}

func (a *audit) flush(lines []line, dropped int) {
	if dropped > 0 {
		a.lost(dropped, errAuditBehind)
	}
	for len(lines) > 0 {
		a.buffer.Reset()
		a.encoder.Reset(&a.buffer, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		var err error
		n := 0
		for ; n < len(lines) && a.buffer.Len() < auditWriteBytes && err == nil; n++ {
			err = json.MarshalEncode(&a.encoder, &lines[n])
		}
		whole := a.buffer.Bytes()[:bytes.LastIndexByte(a.buffer.Bytes(), '\n')+1]
		if _, failure := a.file.Write(escapeControls(whole)); failure != nil {
			a.lost(n, failure)
		} else if err != nil {
			a.lost(1, err)
		}
		lines = lines[n:]
	}
	if a.buffer.Cap() > 4*auditWriteBytes {
		a.buffer = bytes.Buffer{}
	}
}

// controls are the characters that JSON leaves as they are, though a terminal obeys them: C1, and those that reorder text.
var controls = regexp.MustCompile(`[\x{80}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func escapeControls(lines []byte) []byte {
	if bytes.IndexByte(lines, 0xc2) < 0 && bytes.IndexByte(lines, 0xe2) < 0 { // each begins with one of these
		return lines
	}
	return controls.ReplaceAllFunc(lines, func(control []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0]) })
}

func (a *audit) close(ctx context.Context) error {
	if err := a.queue.close(ctx); err != nil {
		return err
	}
	return a.file.Close()
}

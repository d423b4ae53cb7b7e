package client

import (
	"io"
	"os"

	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
)

// Save writes the checkpoint to a file that only its owner can read. Whenever
// the process is killed, the file holds the old checkpoint or the new one.
func (c Checkpoint) Save(path string) error {
	data, err := c.Encode()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

// LoadCheckpoint reads a checkpoint from a file. If there is no such file, the
// error matches [os.ErrNotExist].
func LoadCheckpoint(path string) (Checkpoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return Checkpoint{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxCheckpointBytes+1))
	if err != nil {
		return Checkpoint{}, err
	}
	return DecodeCheckpoint(data)
}

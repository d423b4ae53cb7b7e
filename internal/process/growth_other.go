//go:build !linux

package process

import "os"

// growth does nothing where the system sizes pipes by itself.
type growth struct{}

func (*growth) grow(...*os.File) {}

func (*growth) release() {}

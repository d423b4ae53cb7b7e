// Package survivor finds what has escaped the guarantee Nothing left: a process
// that left its server's group, or a container whose client is gone. It only
// reports them, since some are meant to stay.
package survivor

//go:build !linux && !darwin

package survivor

// processes finds none. On Windows no process can leave its server's job.
func processes() map[int]process { return nil }

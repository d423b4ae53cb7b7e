package process

import "os"

func openPipe(d direction) (ours, theirs *os.File, err error) {
	reader, writer, err := os.Pipe()
	if d == toChild {
		return writer, reader, err
	}
	return reader, writer, err
}

// input can do little with an anonymous pipe, which has no write that does not block, and no count of what a
// cancelled write left in it.
type input struct{}

func newInput(_, reader *os.File) *input {
	closeAll(reader)
	return &input{}
}

func (*input) tryWrite([]byte) (int, error) { return 0, nil }

func (*input) unread() (n int, ok bool) { return 0, false }

func (*input) reclaim() {}

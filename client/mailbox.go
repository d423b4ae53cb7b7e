package client

import (
	"errors"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A mailbox holds this much besides its last letter.
const (
	maxLetters      = 16 << 10
	maxMailboxBytes = 8 << 20
)

var errOverrun = errors.New("the server's messages came faster than they were read")

// letter is news for an operation. One of message, cause and due is set.
type letter struct {
	message *Message
	cause   error // why the exchange gets no answer
	sent    bool  // with cause: whether the request may have run
	due     bool  // a wait is over: for the owner's turn, or for the next poll
}

func (l letter) size() int {
	if l.message == nil {
		return 0
	}
	return l.message.Size()
}

// mailbox passes letters to an operation without ever blocking their sender.
type mailbox struct {
	wake chan struct{} // holds a token when there may be news

	mu      sync.Mutex
	letters []letter // guarded by mu, like the rest
	bytes   int
	overrun bool
}

// put adds a letter. A full mailbox drops progress reports and log messages.
// If it would have to drop anything else, it ends the exchange instead.
func (b *mailbox) put(l letter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	full := len(b.letters) >= maxLetters || b.bytes >= maxMailboxBytes
	if m := l.message; m != nil && m.Kind == wire.Notification && (full || b.overrun) {
		if m.Method == wire.Progress || m.Method == wire.LogMessage || b.overrun {
			return
		}
		l, b.overrun = letter{cause: errOverrun, sent: true}, true
	}
	b.letters = append(b.letters, l)
	b.bytes += l.size()
	b.ring()
}

func (b *mailbox) ring() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *mailbox) take() (l letter, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.letters) == 0 {
		return l, false
	}
	l, b.letters[0] = b.letters[0], letter{}
	b.letters = b.letters[1:]
	b.bytes -= l.size()
	return l, true
}

// last returns the newest letter, which stays in the mailbox.
func (b *mailbox) last() letter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.letters) == 0 {
		return letter{}
	}
	return b.letters[len(b.letters)-1]
}

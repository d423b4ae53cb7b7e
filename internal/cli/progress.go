package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// A progress line says on stderr what a slow command is waiting for. On a terminal it
// is redrawn in place with the time spent; elsewhere each report is a line.
type progress struct {
	app   *app
	began time.Time
	done  chan struct{}

	mu    sync.Mutex // guards text and drawn, and orders writes to stderr
	text  string
	drawn bool
}

// waitFor shows text if the wait turns out long. The caller must call stop.
func (a *app) waitFor(text string) *progress {
	p := &progress{app: a, began: time.Now(), done: make(chan struct{}), text: text}
	if isTerminal(a.stderr) {
		go p.tick()
	}
	return p
}

func (p *progress) tick() {
	for ticks := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-ticks:
			p.draw()
		case <-p.done:
			return
		}
	}
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text == "" {
		return
	}
	width := 80
	if file, ok := p.app.stderr.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 20 {
			width = columns
		}
	}
	fmt.Fprintf(p.app.stderr, "\r\x1b[K%s (%s)", excerpt(oneLine(p.text), width-10), brief(time.Since(p.began)))
	p.drawn = true
}

// report replaces the text with news of the work.
func (p *progress) report(text string) {
	if !isTerminal(p.app.stderr) {
		fmt.Fprintln(p.app.stderr, oneLine(text))
		return
	}
	p.mu.Lock()
	p.text = text
	p.mu.Unlock()
	p.draw()
}

// aside takes the line away while f uses the terminal.
func (p *progress) aside(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn {
		fmt.Fprint(p.app.stderr, "\r\x1b[K")
		p.drawn = false
	}
	f()
}

func (p *progress) stop() {
	p.aside(func() { p.text = "" })
	close(p.done)
}

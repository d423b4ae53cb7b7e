package client

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// narrowPipe takes as many bytes as it has been given room for.
type narrowPipe struct {
	room  chan struct{} // a token for each byte; closed when the reader dies
	taken bytes.Buffer
}

func (p *narrowPipe) tryWrite(data []byte) (int, error) {
	return p.Write(data[:min(len(data), len(p.room))])
}

func (p *narrowPipe) Write(data []byte) (int, error) {
	for n, b := range data {
		if _, alive := <-p.room; !alive {
			return n, io.ErrClosedPipe
		}
		p.taken.WriteByte(b)
	}
	return len(data), nil
}

// However writes are cut up, batched and taken back, lines stay whole, and a
// request counts as read exactly if its closing brace was.
func TestOutboxKnowsWhatWasRead(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) { exerciseOutbox(t, seed) })
	}
}

func exerciseOutbox(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	pipe := &narrowPipe{room: make(chan struct{}, 1<<16)}
	out := &outbox{w: pipe, tryWrite: pipe.tryWrite, broken: func(error) {}}
	lines, takenBack := map[*exchange][]byte{}, map[*exchange]bool{}
	var requests []*exchange
	for id := range int64(40) {
		x := &exchange{id: id}
		m := wire.NewRequest(x.rawID(), strings.Repeat("m", 1+random.IntN(50)), nil)
		lines[x], requests = m.Append(nil), append(requests, x)
		if err := out.push(m, x, random.IntN(2) == 0); err != nil {
			t.Fatal(err)
		}
		if victim := requests[random.IntN(len(requests))]; random.IntN(3) == 0 && !out.withdraw(victim) {
			takenBack[victim] = true
		}
		for range random.IntN(2) * random.IntN(250) {
			pipe.room <- struct{}{}
		}
		synctest.Wait()
	}
	close(pipe.room)
	<-out.close()

	written := pipe.taken.Bytes()
	var whole []byte
	for _, x := range requests {
		if !takenBack[x] {
			whole = append(append(whole, lines[x]...), '\n')
		}
	}
	if !bytes.HasPrefix(whole, written) {
		t.Fatalf("seed %d: wrote\n%s\nwhich is not the start of\n%s", seed, written, whole)
	}
	for unread := range min(len(written), 150) {
		for _, x := range requests {
			if got := out.wasRead(x, unread); got != bytes.Contains(written[:len(written)-unread], lines[x]) {
				t.Fatalf("seed %d: with %d bytes unread, request %d counts as read: %v", seed, unread, x.id, got)
			}
		}
	}
}

func TestDistantOutboxJoinsWhatQueuedDuringAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		far, near := io.Pipe()
		o := &outbox{w: near, broken: func(error) {}, distant: true}
		requests := make([]*exchange, 4)
		for i := range requests {
			requests[i] = new(exchange)
			if err := o.push(wire.NewRequest(wire.Marshal(i), "ping", nil), requests[i], false); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		buffer := make([]byte, batchBytes)
		lineBytes, _ := far.Read(buffer)
		n, _ := far.Read(buffer[:2*lineBytes])
		if lines := strings.Count(string(buffer[:n]), "\n"); lines != 2 {
			t.Fatalf("the second write began with %d requests", lines)
		}

		far.Close()
		<-o.close()
		for i, want := range []bool{true, true, true, false} {
			if got := o.wasRead(requests[i], 0); got != want {
				t.Errorf("request %d was read: %v", i, got)
			}
		}
	})
}

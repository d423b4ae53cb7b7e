package cluster

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"uuid"

	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

// The link drops every so often, and the reader starts only once the window is full.
func TestTunnelDeliversOnceAndInOrder(t *testing.T) {
	t.Parallel()
	nats, id := storetest.StartNATS(t, 1), uuid.New()
	near, cable := nats.ReplicaOnCable()
	far := nats.Replica()
	writer, reader := newTunnel(t.Context(), near, id, far.Replica()), newTunnel(t.Context(), far, id, near.Replica())

	var seen sync.Map
	full := make(chan struct{}, 1)
	defer far.Handle(frameTopic, func(data []byte) []byte {
		f, _ := decodeFrame(data)
		receipt := reader.receive(f)
		if receipt == notYet {
			wake(full)
		} else if _, again := seen.LoadOrStore(f.number, true); !again && f.number%7 == 3 {
			cable.Set(storetest.None) // which loses this receipt
		}
		return []byte(receipt)
	})()

	sent := make([]byte, 3*window+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		if n, err := writer.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes, %v", n, err)
		}
		_ = writer.Close()
		writer.watch(t.Context())
	})
	<-full
	if received, err := io.ReadAll(reader); err != nil || !bytes.Equal(received, sent) {
		t.Fatalf("received %d bytes of %d, %v", len(received), len(sent), err)
	}
}

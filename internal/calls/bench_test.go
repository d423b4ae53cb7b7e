package calls

import (
	"context"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

// BenchmarkTask makes a call a task and ends it, on the embedded store.
func BenchmarkTask(b *testing.B) {
	book := New(storetest.Open(b, store.Options{}), Options{})
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			server := newPuppet()
			if err := book.Adopt(payment(), server, client.Event{}, false).MakeTask(b.Context()); err != nil {
				b.Error(err)
			}
			server.reply("paid")
		}
	})
	book.Drain(b.Context())
	b.StopTimer()
	done, cancel := context.WithCancel(b.Context())
	cancel()
	_ = book.Run(done)
}

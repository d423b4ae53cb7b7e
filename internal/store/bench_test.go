package store_test

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

func BenchmarkOpen(b *testing.B) {
	o := store.Options{Dir: b.TempDir()}
	for b.Loop() {
		s, err := store.Open(b.Context(), o)
		want(b, err, nil)
		b.StopTimer()
		s.Close()
		b.StartTimer()
	}
}

// BenchmarkNewLog makes the writes of a new task: a log of two records and a row.
func BenchmarkNewLog(b *testing.B) {
	s, record := storetest.Open(b, store.Options{}), noise(300)
	index := s.Table("index", store.TableOptions{})
	for b.Loop() {
		name := rand.Text()
		log := s.Log(name)
		for after := range uint64(2) {
			_, err := log.Append(b.Context(), after, record)
			want(b, err, nil)
		}
		want(b, index.Put(b.Context(), name, nil, 0), nil)
	}
}

func BenchmarkReplay10000(b *testing.B) {
	s := storetest.Open(b, store.Options{})
	log := s.Log("call")
	for after := range uint64(10_000) {
		_, err := log.Append(b.Context(), after, noise(200))
		want(b, err, nil)
	}
	for b.Loop() {
		want(b, failure(s.Log("call").Read(b.Context(), 0)), nil)
	}
}

// BenchmarkFollow10000 appends to each of many logs, and waits for its follower.
func BenchmarkFollow10000(b *testing.B) {
	s := storetest.Open(b, store.Options{})
	ctx, stop := context.WithCancel(b.Context())
	var followers, pending sync.WaitGroup
	defer followers.Wait()
	defer stop()
	logs := make([]*store.Log, 10_000)
	for i := range logs {
		logs[i] = s.Log(rand.Text())
		followers.Go(func() {
			for _, err := range logs[i].Follow(ctx, 0) {
				if err == nil {
					pending.Done()
				}
			}
		})
	}
	for after := uint64(0); b.Loop(); after++ {
		pending.Add(len(logs))
		for _, log := range logs {
			_, err := log.Append(ctx, after, nil)
			want(b, err, nil)
		}
		pending.Wait()
	}
}

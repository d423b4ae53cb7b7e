package store_test

import (
	"crypto/rand"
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

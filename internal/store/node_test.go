package store

import (
	"errors"
	"runtime"
	"strconv"
	"testing"
	"time"
)

func TestADozingStoreLosesNothingAndLeaksNothing(t *testing.T) {
	ctx := t.Context()
	s, err := Open(ctx, Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	doze := func() {
		for _, n := range []*node{&s.embedded.quick, &s.embedded.synced} {
			for n.doze(); n.server.Load() != nil; n.doze() { // the follower may be reading
				time.Sleep(time.Millisecond)
			}
		}
	}
	heard := make(chan string, 1)
	defer s.Listen("topic", func(data []byte) { heard <- string(data) })()
	followed := make(chan uint64, 1)
	go func() {
		for record, err := range s.Log("log").Follow(ctx, 0) {
			if err == nil {
				followed <- record.Seq
			}
		}
	}()

	keys, log := s.Table("keys", TableOptions{Synced: true}), s.Log("log")
	var goroutines []int
	for round := range uint64(10) {
		key := strconv.FormatUint(round, 10)
		if _, err := keys.Create(ctx, key, nil, time.Hour); err != nil {
			t.Fatal(err)
		}
		doze()
		goroutines = append(goroutines, runtime.NumGoroutine())
		if _, err := keys.Create(ctx, key, nil, time.Hour); !errors.Is(err, ErrConflict) || s.Ready() != nil {
			t.Fatalf("a key was forgotten (%v), or the store is not ready (%v)", err, s.Ready())
		}
		if _, err := log.Append(ctx, round, []byte(key)); err != nil || <-followed != round+1 {
			t.Fatalf("record %d was not followed: %v", round+1, err)
		}
		doze()
		if s.Broadcast("topic", []byte(key)); <-heard != key {
			t.Fatal("another broadcast was heard")
		}
	}
	if goroutines[9] > goroutines[1]+7 {
		t.Errorf("goroutines grow with each doze: %v", goroutines)
	}
}

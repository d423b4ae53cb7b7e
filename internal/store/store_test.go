package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

// TestContract runs one suite on both back ends. Each check gets two replicas,
// which are the same one when embedded.
func TestContract(t *testing.T) {
	t.Parallel()
	checks := map[string]func(t *testing.T, a, b *store.Store){
		"rows swap by revision":         checkRows,
		"reads are never stale":         checkFreshReads,
		"rows expire":                   checkExpiry,
		"one racing writer wins":        checkRaces,
		"logs count from one":           checkLog,
		"followers miss nothing":        checkFollowers,
		"an expired log frees its name": checkExpiredLog,
		"values are of any size":        checkLargeValues,
		"replicas talk":                 checkMessages,
		"replicas agree on each secret": checkSecrets,
	}
	for name, open := range map[string]func(*testing.T) (a, b *store.Store){
		"embedded": func(t *testing.T) (a, b *store.Store) {
			s := storetest.Open(t, store.Options{})
			return s, s
		},
		"cluster": func(t *testing.T) (a, b *store.Store) {
			cluster := storetest.StartNATS(t, 3)
			return cluster.Replica(), cluster.Replica()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := open(t)
			for name, check := range checks {
				t.Run(name, func(t *testing.T) { check(t, a, b) })
			}
		})
	}
}

func checkRows(t *testing.T, a, b *store.Store) {
	ctx := t.Context()
	for _, o := range []store.TableOptions{{}, {Synced: true}} {
		here, there := a.Table(t.Name(), o), b.Table(t.Name(), o)
		const key = "any text: *.>\r\n\xff"
		_, _, err := here.Get(ctx, key)
		want(t, err, store.ErrNotFound)
		first, err := here.Create(ctx, key, []byte("one"), 0)
		want(t, err, nil)
		_, err = there.Create(ctx, key, nil, 0)
		want(t, err, store.ErrConflict)
		second, err := there.Update(ctx, key, []byte("two"), first, 0)
		want(t, err, nil)
		_, err = here.Update(ctx, key, nil, first, 0)
		want(t, err, store.ErrConflict)
		want(t, here.Delete(ctx, key, first), store.ErrConflict)
		want(t, here.Put(ctx, "", nil, 0), nil)
		want(t, here.Put(ctx, "gone", nil, 0), nil)
		want(t, here.Delete(ctx, "gone", 0), nil)
		want(t, here.Delete(ctx, "gone", 0), nil)
		want(t, a.Table("another", o).Put(ctx, key, nil, 0), nil)

		rows := collect(t, there.All(ctx))
		if len(rows) != 2 || rows[0].Key != key || string(rows[0].Value) != "two" || rows[0].Rev != second || rows[1].Key != "" {
			t.Fatalf("the table holds %+v", rows)
		}
		want(t, here.Delete(ctx, key, second), nil)
		_, _, err = there.Get(ctx, key)
		want(t, err, store.ErrNotFound)
		_, err = there.Create(ctx, key, nil, 0)
		want(t, err, nil)
	}
}

func checkFreshReads(t *testing.T, a, b *store.Store) {
	for i := range 100 {
		value := []byte(strconv.Itoa(i))
		want(t, a.Table(t.Name(), store.TableOptions{}).Put(t.Context(), "key", value, 0), nil)
		got, _, err := b.Table(t.Name(), store.TableOptions{}).Get(t.Context(), "key")
		if err != nil || !bytes.Equal(got, value) {
			t.Fatalf("wrote %s, then read %s, %v", value, got, err)
		}
		seq, err := a.Log(t.Name()).Append(t.Context(), uint64(i), value)
		want(t, err, nil)
		if records := collect(t, b.Log(t.Name()).Read(t.Context(), 0)); uint64(len(records)) != seq {
			t.Fatalf("appended record %d, then read %d", seq, len(records))
		}
	}
}

func checkExpiry(t *testing.T, a, _ *store.Store) {
	table := a.Table(t.Name(), store.TableOptions{})
	rev, err := table.Create(t.Context(), "brief", nil, 0)
	want(t, err, nil)
	want(t, table.Put(t.Context(), "kept", nil, time.Hour), nil)
	_, err = table.Update(t.Context(), "brief", nil, rev, time.Millisecond)
	want(t, err, nil)
	eventually(t, "one row is left", func() bool { return len(collect(t, table.All(t.Context()))) == 1 })
}

func checkRaces(t *testing.T, a, b *store.Store) {
	for round := range 10 {
		name := t.Name() + strconv.Itoa(round)
		for what, write := range map[string]func(*store.Store) (uint64, error){
			"Create": func(s *store.Store) (uint64, error) {
				return s.Table(t.Name(), store.TableOptions{}).Create(t.Context(), name, nil, 0)
			},
			"Append": func(s *store.Store) (uint64, error) { return s.Log(name).Append(t.Context(), 0, nil) },
		} {
			var winners atomic.Int32
			var racers sync.WaitGroup
			for _, s := range slices.Repeat([]*store.Store{a, b}, 4) {
				racers.Go(func() {
					if _, err := write(s); err == nil {
						winners.Add(1)
					} else if !errors.Is(err, store.ErrConflict) {
						t.Error(err)
					}
				})
			}
			racers.Wait()
			if winners.Load() != 1 {
				t.Fatalf("%s had %d winners", what, winners.Load())
			}
		}
	}
}

func checkLog(t *testing.T, a, b *store.Store) {
	ctx, here, there := t.Context(), a.Log(t.Name()), b.Log(t.Name())
	_, err := here.Last(ctx)
	want(t, err, store.ErrNotFound)
	want(t, failure(here.Read(ctx, 0)), store.ErrNotFound)
	_, err = here.Append(ctx, 1, nil)
	want(t, err, store.ErrConflict)

	_, err = here.Append(ctx, 0, []byte("1"))
	want(t, err, nil)
	_, err = there.Append(ctx, 1, []byte("2"), []byte("3"), []byte("4"))
	want(t, err, nil)
	for _, after := range []uint64{0, 1, 3, 5} {
		_, err = here.Append(ctx, after, nil)
		want(t, err, store.ErrConflict)
	}
	_, err = here.Append(ctx, 4, []byte("5"))
	want(t, err, nil)

	for after := range uint64(6) {
		wantRecords(t, collect(t, b.Log(t.Name()).Read(ctx, after)), after+1, 5)
	}
	last, err := there.Last(ctx)
	want(t, err, nil)
	wantRecords(t, []store.Record{last}, 5, 5)
}

func checkFollowers(t *testing.T, a, b *store.Store) {
	const total = 200
	var followers sync.WaitGroup
	log := a.Log(t.Name())
	for seq := range uint64(total) {
		if seq%20 == 0 {
			followers.Go(func() {
				var records []store.Record
				for record, err := range b.Log(t.Name()).Follow(t.Context(), seq/2) {
					if records = append(records, record); err != nil || record.Seq == total {
						break
					}
				}
				wantRecords(t, records, seq/2+1, total)
			})
		}
		_, err := log.Append(t.Context(), seq, fmt.Append(nil, seq+1))
		want(t, err, nil)
	}
	followers.Wait()
}

func checkExpiredLog(t *testing.T, a, b *store.Store) {
	ctx, log := t.Context(), a.Log(t.Name())
	_, err := log.Append(ctx, 0, []byte("old"))
	want(t, err, nil)
	next, stop := iter.Pull2(b.Log(t.Name()).Follow(ctx, 0))
	defer stop()
	_, err, _ = next()
	want(t, err, nil)

	want(t, b.Log(t.Name()).Expire(ctx), nil)
	_, err = log.Append(ctx, 1, nil)
	want(t, err, store.ErrConflict)
	_, err = log.Append(ctx, 0, []byte("1"), []byte("2"))
	want(t, err, nil)
	wantRecords(t, collect(t, b.Log(t.Name()).Read(ctx, 0)), 1, 2)
	_, err, _ = next()
	want(t, err, store.ErrNotFound)
}

func checkLargeValues(t *testing.T, a, b *store.Store) {
	ctx, value := t.Context(), noise(3<<20+1)
	_, err := a.Log(t.Name()).Append(ctx, 0, value)
	want(t, err, nil)
	record, err := b.Log(t.Name()).Last(ctx)
	want(t, err, nil)
	want(t, a.Table(t.Name(), store.TableOptions{}).Put(ctx, "key", value, time.Hour), nil)
	row, _, err := b.Table(t.Name(), store.TableOptions{}).Get(ctx, "key")
	want(t, err, nil)
	defer a.Handle(t.Name(), func(data []byte) []byte { return data })()
	echo, err := b.Ask(ctx, a.Replica(), t.Name(), value)
	want(t, err, nil)
	if !bytes.Equal(record.Data, value) || !bytes.Equal(row, value) || !bytes.Equal(echo, value) {
		t.Fatalf("%d bytes came back changed: %d, %d and %d", len(value), len(record.Data), len(row), len(echo))
	}
}

func checkMessages(t *testing.T, a, b *store.Store) {
	var heard atomic.Bool
	defer b.Listen(t.Name(), func(data []byte) { heard.Store(string(data) == "news") })()
	eventually(t, "the broadcast is heard", func() bool {
		a.Broadcast(t.Name(), []byte("news"))
		return heard.Load()
	})

	stop := b.Handle(t.Name(), bytes.ToUpper)
	answer, err := a.Ask(t.Context(), b.Replica(), t.Name(), []byte("hello"))
	if err != nil || string(answer) != "HELLO" {
		t.Fatalf("got %q, %v", answer, err)
	}
	_, err = a.Ask(t.Context(), "nobody", t.Name(), nil)
	want(t, err, store.ErrUnavailable)
	stop()
	_, err = a.Ask(t.Context(), b.Replica(), t.Name(), nil)
	want(t, err, store.ErrUnavailable)

	wantAlive(t, a, b.Replica(), true)
	wantAlive(t, a, "nobody", false)
}

func checkSecrets(t *testing.T, a, b *store.Store) {
	secret := func(s *store.Store, name string) string {
		secret, err := s.Secret(t.Context(), name)
		want(t, err, nil)
		return string(secret)
	}
	if one := secret(a, "one"); len(one) != 32 || one != secret(b, "one") || one == secret(b, "two") {
		t.Fatal("a secret must depend on its name and on nothing else")
	}
}

func want(t testing.TB, got, wanted error) {
	t.Helper()
	if !errors.Is(got, wanted) {
		t.Fatalf("got the error %v, want %v", got, wanted)
	}
}

// wantRecords expects each record from first to last to hold its own number.
func wantRecords(t *testing.T, records []store.Record, first, last uint64) {
	t.Helper()
	for _, record := range records {
		if record.Seq != first || string(record.Data) != fmt.Sprint(first) {
			t.Errorf("got record %d, %q; want %d", record.Seq, record.Data, first)
			return
		}
		first++
	}
	if first != last+1 {
		t.Errorf("the records end at %d, want %d", first-1, last)
	}
}

func wantAlive(t *testing.T, s *store.Store, replica string, wanted bool) {
	t.Helper()
	if alive, err := s.Alive(t.Context(), replica); err != nil || alive != wanted {
		t.Fatalf("Alive is %v, %v; want %v", alive, err, wanted)
	}
}

func collect[T any](t testing.TB, seq iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range seq {
		want(t, err, nil)
		all = append(all, item)
	}
	return all
}

func failure[T any](seq iter.Seq2[T, error]) (last error) {
	for _, err := range seq {
		last = err
	}
	return last
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-ctx.Done():
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

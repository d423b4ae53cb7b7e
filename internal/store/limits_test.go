package store_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

func TestFolderHasOneOwnerAndOutlivesIt(t *testing.T) {
	t.Parallel()
	ctx, o, result := t.Context(), store.Options{Dir: t.TempDir()}, noise(64<<20)
	first := storetest.Open(t, o)
	_, err := first.Log("call").Append(ctx, 0, result)
	want(t, err, nil)
	want(t, first.Table("keys", store.TableOptions{Synced: true}).Put(ctx, "key", nil, time.Hour), nil)
	if _, err := store.Open(ctx, o); err == nil || !strings.Contains(err.Error(), "another gateway") {
		t.Fatalf("a second Open gave %v", err)
	}
	first.Close()

	o.MaxBytes = 1 << 20 // less than it holds
	second := storetest.Open(t, o)
	wantAlive(t, second, first.Replica(), false)
	_, _, err = second.Table("keys", store.TableOptions{Synced: true}).Get(ctx, "key")
	want(t, err, nil)
	if record, err := second.Log("call").Last(ctx); err != nil || !bytes.Equal(record.Data, result) {
		t.Fatalf("got %d bytes, %v", len(record.Data), err)
	}
}

func TestFullStoreFinishesOldWorkAndRefusesNew(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, store.Options{MaxBytes: 4 << 20})
	ctx, value, table := t.Context(), noise(16<<10), s.Table("rows", store.TableOptions{})
	fill := func(write func(n int) (uint64, error)) (written int) {
		for ; ; written++ {
			if _, err := write(written); err != nil {
				want(t, err, store.ErrFull)
				return written
			}
		}
	}
	logs := fill(func(n int) (uint64, error) { return s.Log(strconv.Itoa(n)).Append(ctx, 0, value) })
	rows := fill(func(n int) (uint64, error) { return table.Create(ctx, strconv.Itoa(n), value, 0) })

	_, err := s.Log("0").Append(ctx, 0, value)
	want(t, err, store.ErrConflict)
	want(t, table.Put(ctx, "0", value, 0), nil)
	if more := fill(func(n int) (uint64, error) { return s.Log("0").Append(ctx, uint64(n+1), value) }); more < logs/10 {
		t.Fatalf("after %d logs there was room for only %d records", logs, more)
	}
	for n := range logs {
		_, err := s.Log(strconv.Itoa(n)).Last(ctx)
		want(t, err, nil)
	}
	if kept := len(collect(t, table.All(ctx))); kept != rows {
		t.Fatalf("%d of %d rows are left", kept, rows)
	}

	want(t, s.Log("0").Expire(ctx), nil)
	want(t, s.Log("1").Expire(ctx), nil)
	eventually(t, "there is room", func() bool {
		_, err := s.Log("new").Append(ctx, 0, nil)
		return err == nil
	})
}

func TestRecordThatDoesNotFitTakesNoRoom(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, store.Options{MaxBytes: 4 << 20})
	ctx, log, result := t.Context(), s.Log("call"), noise(4<<20)
	_, err := log.Append(ctx, 0, nil)
	want(t, err, nil)
	for range 3 {
		_, err = log.Append(ctx, 1, result)
		want(t, err, store.ErrFull)
	}
	_, err = log.Append(ctx, 1, result[:2<<20])
	want(t, err, nil)
}

func TestReplacedLargeRowsFreeTheirRoom(t *testing.T) {
	t.Parallel()
	table := storetest.Open(t, store.Options{MaxBytes: 32 << 20}).Table("rows", store.TableOptions{})
	for range 10 {
		want(t, table.Put(t.Context(), "key", noise(1<<20), 0), nil)
	}
}

func TestRecordsExpireFromTheStart(t *testing.T) {
	t.Parallel()
	log := storetest.Open(t, store.Options{Retention: 2 * time.Second}).Log("call")
	var seq uint64
	eventually(t, "the first two records expire", func() bool {
		var err error
		seq, err = log.Append(t.Context(), seq, nil)
		want(t, err, nil)
		return errors.Is(failure(log.Read(t.Context(), 1)), store.ErrExpired)
	})
	if kept := collect(t, log.Read(t.Context(), 0)); kept[0].Seq <= 2 || kept[len(kept)-1].Seq != seq {
		t.Fatalf("of %d records it has %v", seq, kept)
	}
	want(t, failure(log.Read(t.Context(), seq-1)), nil)
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	url := storetest.StartNATS(t, 1).URL()
	conn, err := nats.Connect(url)
	want(t, err, nil)
	defer conn.Close()
	js, err := jetstream.New(conn)
	want(t, err, nil)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "HOLDFAST_LOGS", Metadata: map[string]string{"holdfast.format": "2"}})
	want(t, err, nil)
	if _, err := store.Open(t.Context(), store.Options{URL: url}); err == nil || !strings.Contains(err.Error(), "upgrade holdfast") {
		t.Fatalf("got %v", err)
	}
}

func TestMistakesFailAtOnceAndKeepSecrets(t *testing.T) {
	t.Parallel()
	url := storetest.StartNATS(t, 1).URL()
	for name, o := range map[string]store.Options{
		"malformed URL":       {URL: "nats://user:hunter2@127.0.0.1:port"},
		"missing credentials": {URL: url, Credentials: t.TempDir() + "/absent"},
		"missing CA":          {URL: url, CAFile: t.TempDir() + "/absent"},
		"too large for NATS":  {URL: url, MaxBytes: 1 << 50},
	} {
		if _, err := store.Open(t.Context(), o); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A signal receives a value when something is logged.
type signal chan struct{}

func (s signal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(s, nil)) }

func (s signal) Write(p []byte) (int, error) {
	select {
	case s <- struct{}{}:
	default:
	}
	return len(p), nil
}

package store_test

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

func TestRevokedReplicaComesBackUnderANewID(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]storetest.Fault{"killed": storetest.Cut, "frozen": storetest.Silent} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nats := storetest.StartNATS(t, 1)
			peer := nats.Replica()
			victim, cable := nats.ReplicaOnCable()
			lease := victim.Lease()
			wantAlive(t, peer, lease.Replica(), true)

			cable.Set(fault)
			start := time.Now()
			eventually(t, "the lease is revoked", func() bool {
				alive, err := peer.Alive(t.Context(), lease.Replica())
				return err == nil && !alive
			})
			t.Logf("declared dead after %v", time.Since(start))
			_, err := victim.Log("calls").Append(t.Context(), 0, nil)
			want(t, err, store.ErrUnavailable)

			cable.Set(storetest.None)
			eventually(t, "it is back", func() bool { return victim.Replica() != lease.Replica() && victim.Ready() == nil })
			want(t, context.Cause(lease.Context()), store.ErrFenced)
			wantAlive(t, peer, victim.Replica(), true)
			wantAlive(t, victim, lease.Replica(), false)
		})
	}
}

func TestClosedReplicaIsDeadAndCannotWrite(t *testing.T) {
	t.Parallel()
	nats := storetest.StartNATS(t, 1)
	peer, leaver := nats.Replica(), nats.Replica()
	leaver.Close()
	wantAlive(t, peer, leaver.Replica(), false)
	want(t, leaver.Table("rows", store.TableOptions{}).Put(t.Context(), "key", nil, 0), store.ErrFenced)
}

func TestAppendWithALostAcknowledgementLandsOnce(t *testing.T) {
	t.Parallel()
	nats := storetest.StartNATS(t, 1)
	peer := nats.Replica()
	writer, cable := nats.ReplicaOnCable()
	log := writer.Log("calls")
	_, err := log.Append(t.Context(), 0, []byte("1"))
	want(t, err, nil)

	cable.Set(storetest.Deaf)
	_, err = log.Append(t.Context(), 1, []byte("2"))
	want(t, err, store.ErrUnavailable)
	_, err = peer.Log("calls").Append(t.Context(), 2, []byte("3"))
	want(t, err, nil)

	cable.Set(storetest.None)
	eventually(t, "it is back", func() bool { return writer.Ready() == nil })
	if seq, err := log.Append(t.Context(), 1, []byte("2")); seq != 2 || err != nil {
		t.Fatalf("the repeat gave %d, %v", seq, err)
	}
	_, err = log.Append(t.Context(), 1, []byte("2"))
	want(t, err, store.ErrConflict)
	wantRecords(t, collect(t, peer.Log("calls").Read(t.Context(), 0)), 1, 3)
}

func TestOutageProvesNothingAndPasses(t *testing.T) {
	t.Parallel()
	nats := storetest.StartNATS(t, 1)
	a, b := nats.Replica(), nats.Replica()
	log, id := a.Log("calls"), a.Replica()
	_, err := log.Append(t.Context(), 0, []byte("1"))
	want(t, err, nil)
	next, stop := iter.Pull2(b.Log("calls").Follow(t.Context(), 0))
	defer stop()
	_, err, _ = next()
	want(t, err, nil)

	nats.Stop(0)
	eventually(t, "Ready says so", func() bool { return errors.Is(a.Ready(), store.ErrUnavailable) })
	_, err = log.Append(t.Context(), 1, []byte("2"))
	want(t, err, store.ErrUnavailable)
	_, err = b.Alive(t.Context(), id)
	want(t, err, store.ErrUnavailable)

	nats.Start(0)
	eventually(t, "writes work", func() bool {
		_, err := log.Append(t.Context(), 1, []byte("2"))
		return err == nil
	})
	record, err, _ := next()
	want(t, err, nil)
	wantRecords(t, []store.Record{record}, 2, 2)
	if a.Replica() != id {
		t.Fatal("a short outage cost the lease")
	}
}

func TestOpenWaitsForNATS(t *testing.T) {
	t.Parallel()
	nats := storetest.StartNATS(t, 1)
	nats.Stop(0)
	waiting := make(signal, 1)
	opened := make(chan error)
	go func() {
		s, err := store.Open(t.Context(), store.Options{URL: nats.URL(), Logger: waiting.logger()})
		if err == nil {
			s.Close()
		}
		opened <- err
	}()
	<-waiting
	nats.Start(0)
	want(t, <-opened, nil)
}

func TestClusterOutlivesEachNode(t *testing.T) {
	t.Parallel()
	nats := storetest.StartNATS(t, 3)
	s := nats.Replica()
	log, id := s.Log("calls"), s.Replica()
	for node := range uint64(3) {
		nats.Stop(int(node))
		eventually(t, "writes work", func() bool {
			_, err := log.Append(t.Context(), node, []byte(strconv.FormatUint(node+1, 10)))
			return err == nil
		})
		nats.Start(int(node))
		eventually(t, "the lease is renewed", func() bool { return s.Ready() == nil })
	}
	eventually(t, "reads work", func() bool { return failure(log.Read(t.Context(), 0)) == nil })
	wantRecords(t, collect(t, log.Read(t.Context(), 0)), 1, 3)
	if s.Replica() != id {
		t.Fatal("losing one node cost the lease")
	}
}

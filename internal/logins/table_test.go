package logins

import (
	"context"
	"errors"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/oauth"
)

func lock(t *testing.T, s oauth.Store) (unlock func()) {
	t.Helper()
	unlock, err := s.Lock(t.Context(), "key")
	if err != nil {
		t.Fatal(err)
	}
	return unlock
}

func TestReplicasShareLogins(t *testing.T) {
	nats := storetest.StartNATS(t, 1)
	first, second := InStore(nats.Replica()), InStore(nats.Replica())
	wantStored(t, second, nil)
	save(t, first)
	wantStored(t, second, token)
	for range 2 {
		if err := second.Delete(t.Context(), "key"); err != nil {
			t.Fatal(err)
		}
	}
	wantStored(t, first, nil)
}

func TestLockLastsAsLongAsItsReplica(t *testing.T) {
	nats := storetest.StartNATS(t, 1)
	doomed, cable := nats.ReplicaOnCable()
	first, second := InStore(doomed), InStore(nats.Replica())
	lock(t, second)()
	lock(t, first)

	ctx, cancel := context.WithTimeout(t.Context(), 3*lockPoll)
	defer cancel()
	if _, err := second.Lock(ctx, "key"); err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Fatalf("while another replica holds the lock: %v", err)
	}
	cable.Set(storetest.Cut)
	lock(t, second)()
}

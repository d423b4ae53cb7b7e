package daemon

import (
	"context"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/metrics"
	"time"
)

// Most of the time a gateway has one call to pass on. With a processor to spare, Go's scheduler
// wakes a thread at each hand-off to look for work that is not there, and that is a third of the
// call's latency. So the daemon runs in low gear, on one processor, until goroutines queue.
const (
	// crowded is how many goroutines must want to run at once, the one that counts them included.
	crowded    = 4
	lookEvery  = 50 * time.Millisecond
	secondLook = 5 * time.Millisecond
	// An idle daemon looks less and less often, until a request stirs it.
	idleLookEvery = 10 * time.Second
	// Timers make goroutines too, but not as often as this.
	timersEvery = 200 * time.Millisecond
	// calm is how long high gear lasts after the last crowd.
	calm = 5 * time.Second
	// ballastBytes makes collections rarer in high gear. It is never touched, so it takes no memory itself.
	ballastBytes = 24 << 20
)

// shiftGears does nothing if the user has set GOMAXPROCS.
func (t *traffic) shiftGears(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()
	for {
		runtime.GOMAXPROCS(1)
		if !t.awaitCrowd(ctx) {
			return
		}
		runtime.SetDefaultGOMAXPROCS()
		ballast := make([]byte, ballastBytes)
		t.awaitCalm(ctx)
		runtime.KeepAlive(ballast)
	}
}

// traffic watches the scheduler.
type traffic struct {
	created uint64 // goroutines, as of the last look; each request makes one
	stirred chan struct{}
}

func newTraffic() *traffic { return &traffic{stirred: make(chan struct{}, 1)} }

// stir is an [http.Server.ConnState] hook.
func (t *traffic) stir(net.Conn, http.ConnState) {
	select {
	case t.stirred <- struct{}{}:
	default:
	}
}

func (t *traffic) awaitCrowd(ctx context.Context) bool {
	for pause := lookEvery; ; {
		crowd, moving := t.crowdAfter(ctx, pause)
		if crowd || ctx.Err() != nil {
			return crowd
		}
		if pause = min(2*pause, idleLookEvery); moving {
			pause = lookEvery
		}
	}
}

func (t *traffic) awaitCalm(ctx context.Context) {
	for last := time.Now(); time.Since(last) < calm && ctx.Err() == nil; {
		if crowd, _ := t.crowdAfter(ctx, lookEvery); crowd {
			last = time.Now()
		}
	}
}

func (t *traffic) lookAfter(ctx context.Context, pause time.Duration) (crowd, moving bool) {
	var stirred <-chan struct{}
	if pause > lookEvery {
		stirred = t.stirred
	}
	select {
	case <-stirred:
		return false, true
	case <-ctx.Done():
		return false, false
	case <-time.After(pause):
	}
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines-created:goroutines"},
	}
	metrics.Read(samples)
	before := t.created
	t.created = samples[2].Value.Uint64()
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() >= crowded, float64(t.created-before) > 1+float64(pause/timersEvery)
}

// crowdAfter looks a second time, since timers that fire together make a crowd that is gone at once.
func (t *traffic) crowdAfter(ctx context.Context, pause time.Duration) (crowd, moving bool) {
	if crowd, moving = t.lookAfter(ctx, pause); crowd {
		crowd, _ = t.lookAfter(ctx, secondLook)
	}
	return crowd, moving
}

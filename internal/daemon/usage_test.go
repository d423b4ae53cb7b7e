package daemon

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestQuietIsCountedFromTheEndOfTheLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, began := newUsage(), time.Now()
		go func() {
			for _, length := range []time.Duration{0, 5 * time.Hour} {
				time.Sleep(50 * time.Minute)
				u.add(1)
				time.Sleep(length)
				u.add(-1)
			}
		}()
		if !u.awaitQuiet(t.Context(), time.Hour) || time.Since(began) != 7*time.Hour+40*time.Minute {
			t.Fatalf("quiet after %s", time.Since(began))
		}
	})
}

package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// wantStates reads the next states, each as "ID STATUS".
func wantStates(t *testing.T, w *Watch, states ...string) {
	t.Helper()
	for _, want := range states {
		if task, err := w.Next(t.Context()); err != nil || task.ID+" "+task.Status != want {
			t.Fatalf("got %+v, %v; want %s", task, err, want)
		}
	}
}

func wantWatchEnd(t *testing.T, w *Watch, want error) {
	t.Helper()
	for range 2 {
		task, err := w.Next(t.Context())
		if !errors.Is(err, want) || errors.Is(err, io.EOF) != errors.Is(want, io.EOF) {
			t.Fatalf("got %+v, %v; want %v", task, err, want)
		}
	}
}

func TestWatchReadsInOrderOnceAcknowledged(t *testing.T) {
	withTaskBoard(t, []string{"a", "b"}, func(t *testing.T, b *taskBoard) {
		b.ackDelay = time.Minute
		w := b.watch(WatchOptions{}, "b", "a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := w.Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		b.wantRequests(methodListen)

		b.set("a", TaskInputRequired, "colour") // too early to be pushed
		wantStates(t, w, "b working", "a input_required")
		b.set("a", TaskWorking)
		b.set("b", TaskCancelled)
		b.set("a", TaskCompleted)
		wantStates(t, w, "a working", "b cancelled", "a completed")
		wantWatchEnd(t, w, io.EOF)
		b.wantRequests(methodListen, "tasks/get b", "tasks/get a")
	})
}

func TestWatchNeverGoesBackOrRepeats(t *testing.T) {
	withTaskBoard(t, []string{"a"}, func(t *testing.T, b *taskBoard) {
		b.before["tasks/get a"] = func() {
			b.set("a", TaskInputRequired, "colour")
			b.set("stranger", TaskCompleted)
			b.set("a", TaskWorking)
		}
		w := b.watch(WatchOptions{}, "a")
		wantStates(t, w, "a working")
		for range 2 * DefaultLimits().Records {
			b.set("stranger", TaskWorking)
		}
		b.set("a", TaskCompleted)
		wantStates(t, w, "a completed")
	})
}

func TestWatchPollsWhatIsNotPushed(t *testing.T) {
	withTaskBoard(t, []string{"a", "b"}, func(t *testing.T, b *taskBoard) {
		b.unpushed = []string{"b"}
		wantWatchEnd(t, b.watch(WatchOptions{RequirePush: true}, "a", "b"), ErrNotAcknowledged)
		b.wantRequests(methodListen)

		w := b.watch(WatchOptions{}, "a", "b")
		wantStates(t, w, "a working", "b working")
		time.AfterFunc(3*time.Second, func() { b.set("a", TaskCompleted) })
		time.AfterFunc(5*time.Second, func() { b.set("b", TaskCompleted) })
		wantStates(t, w, "a completed", "b completed")
		if a, b := b.count("tasks/get a"), b.count("tasks/get b"); a != 1 || b != 4 {
			t.Errorf("a was read %d times and b %d; want 1 and 4", a, b)
		}
	})
}

func TestPlainWatchEndsWithItsStream(t *testing.T) {
	withTaskBoard(t, []string{"a"}, func(t *testing.T, b *taskBoard) {
		w := b.watch(WatchOptions{}, "a")
		wantStates(t, w, "a working")
		b.cut()
		wantWatchEnd(t, w, ErrWatchLost)
		b.wantRequests(methodListen, "tasks/get a")
	})
}

func TestReconnectsShareOneBudget(t *testing.T) {
	withTaskBoard(t, []string{"a", "b", "c"}, func(t *testing.T, b *taskBoard) {
		w := b.watch(WatchOptions{Reconnects: 4}, "a", "b", "c")
		wantStates(t, w, "a working", "b working", "c working")
		for _, id := range []string{"a", "b"} {
			time.Sleep(time.Hour)
			b.cut()
			b.set(id, TaskCompleted)
			wantStates(t, w, id+" completed")
		}
		b.change(func() { b.down = true })
		wantWatchEnd(t, w, ErrWatchLost)
		if listens, reads := b.count(methodListen), b.count("tasks/get a"); listens != 5 || reads != 2 {
			t.Errorf("%d subscriptions, and %d reads of a; want 5 and 2", listens, reads)
		}

		checkpoint, err := w.Checkpoint()
		if err != nil || checkpoint.Resource() != "http://example.com/mcp" || !slices.Equal(checkpoint.TaskIDs(), []string{"a", "b", "c"}) {
			t.Fatalf("got %q of %q, %v", checkpoint.TaskIDs(), checkpoint.Resource(), err)
		}
		b.change(func() { b.down = false })
		resumed, err := Resume(t.Context(), b.cfg, checkpoint, WatchOptions{Reconnects: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer resumed.Close()
		wantStates(t, resumed, "a completed", "b completed", "c working")
		b.cut()
		b.set("c", TaskCompleted)
		wantStates(t, resumed, "c completed")
	})
}

func TestVanishedTaskIsTheServersError(t *testing.T) {
	withTaskBoard(t, nil, func(t *testing.T, b *taskBoard) {
		_, err := b.watch(WatchOptions{Reconnects: 5}, "gone").Next(t.Context())
		if refusal, ok := errors.AsType[*ServerError](err); !ok || refusal.Code != wire.CodeInvalidParams {
			t.Fatal(err)
		}
		b.wantRequests(methodListen, "tasks/get gone")
	})
}

func TestWatchRefusesACompletionWithoutResult(t *testing.T) {
	withTaskBoard(t, nil, func(t *testing.T, b *taskBoard) {
		b.tasks["a"] = Task{ID: "a", Status: TaskCompleted}
		wantWatchEnd(t, b.watch(WatchOptions{Reconnects: 5}, "a"), ErrInvalidTask)
	})
}

func TestClosingAWatchLeavesItsTasks(t *testing.T) {
	withTaskBoard(t, []string{"a"}, func(t *testing.T, b *taskBoard) {
		w := b.watch(WatchOptions{Reconnects: 5}, "a")
		wantStates(t, w, "a working")
		time.AfterFunc(time.Second, w.Close)
		wantWatchEnd(t, w, ErrClosed)
		b.wantRequests(methodListen, "tasks/get a")
	})
}

type forbiddenCredentials struct{ t *testing.T }

func (c forbiddenCredentials) Token(context.Context) (Token, error) {
	c.t.Error("the credentials were used")
	return Token{}, ErrNeedsLogin
}

func (forbiddenCredentials) Rejected(context.Context, Token, *http.Response) error {
	return ErrNeedsLogin
}

func TestResumeChecksTheURLFirst(t *testing.T) {
	withTaskBoard(t, nil, func(t *testing.T, b *taskBoard) {
		b.cfg.Credentials = forbiddenCredentials{t}
		for _, resource := range []string{"http://example.com/mcp/", "https://example.com/mcp", "http://example.com/mcp?team=1"} {
			checkpoint, _ := NewCheckpoint(resource, []string{"a"})
			if _, err := Resume(t.Context(), b.cfg, checkpoint, WatchOptions{}); !errors.Is(err, ErrCheckpointMismatch) {
				t.Errorf("%s: %v", resource, err)
			}
		}
		if n := b.count(""); n != 0 {
			t.Errorf("%d requests were sent", n)
		}
	})
}

// agreeable returns a host that accepts every question, and notes their messages.
func agreeable(asked *[]string) Host {
	return Host{Ask: func(_ context.Context, question Question) (Answer, error) {
		params, _ := wire.ParseObject(question.Params)
		*asked = append(*asked, params.Text("message"))
		return Answer{Result: Raw(`{"action":"accept"}`)}, nil
	}}
}

func TestDriveAnswersEachQuestionOnce(t *testing.T) {
	withTaskBoard(t, []string{"b"}, func(t *testing.T, b *taskBoard) {
		b.set("a", TaskInputRequired, "colour", "size")
		// The server is slow to show that it has the answers, and then asks again.
		time.AfterFunc(9*time.Second, func() { b.set("a", TaskWorking) })
		time.AfterFunc(20*time.Second, func() { b.set("a", TaskInputRequired, "sure") })
		time.AfterFunc(29*time.Second, func() { b.set("b", TaskCompleted); b.set("a", TaskCompleted) })
		var asked, seen []string
		host := agreeable(&asked)
		host.OnTask = func(task *Task) { seen = append(seen, task.ID+" "+task.Status) }
		if err := b.watch(WatchOptions{}, "a", "b").Drive(t.Context(), host); err != nil {
			t.Fatal(err)
		}
		want := "a input_required, b working, a working, a input_required, b completed, a completed"
		if !slices.Equal(asked, []string{"colour", "size", "sure"}) || strings.Join(seen, ", ") != want || b.count("tasks/update") != 2 {
			t.Errorf("asked %q in %d updates, and saw %q", asked, b.count("tasks/update"), seen)
		}
	})
}

func TestDriveDoesNotRepeatAnAnswerWhoseReceiptWasLost(t *testing.T) {
	withTaskBoard(t, nil, func(t *testing.T, b *taskBoard) {
		b.set("a", TaskInputRequired, "colour")
		b.before["tasks/update a"] = func() {
			b.set("a", TaskCompleted)
			panic(http.ErrAbortHandler)
		}
		var asked []string
		if err := b.watch(WatchOptions{Reconnects: 1}, "a").Drive(t.Context(), agreeable(&asked)); err != nil || len(asked) != 1 || b.count("tasks/update") != 1 {
			t.Fatalf("%v, after asking %q", err, asked)
		}
	})
}

func TestDriveEndsWithItsHostAndCancelsNothing(t *testing.T) {
	errBusy := &OutcomeError{Outcome: NotSent} // as from a call that the host made to find its answer
	for want, ask := range map[error]func(context.Context, *Watch) (Answer, error){
		errBusy:          func(context.Context, *Watch) (Answer, error) { return Answer{}, errBusy },
		io.EOF:           func(context.Context, *Watch) (Answer, error) { return Answer{}, io.EOF },
		ErrInvalidAnswer: func(context.Context, *Watch) (Answer, error) { return Answer{Result: Raw(`{}`)}, nil },
		ErrClosed: func(ctx context.Context, w *Watch) (Answer, error) {
			w.Close()
			<-ctx.Done()
			return Answer{}, ctx.Err()
		},
	} {
		withTaskBoard(t, nil, func(t *testing.T, b *taskBoard) {
			b.set("a", TaskInputRequired, "colour")
			w := b.watch(WatchOptions{Reconnects: 5}, "a")
			err := w.Drive(t.Context(), Host{Ask: func(ctx context.Context, _ Question) (Answer, error) { return ask(ctx, w) }})
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			b.wantRequests(methodListen, "tasks/get a", "tasks/get a")
		})
	}
}

func TestDriveCanBePausedAtAQuestion(t *testing.T) {
	withTaskBoard(t, nil, func(t *testing.T, b *taskBoard) {
		b.set("a", TaskInputRequired, "colour")
		b.before["tasks/update a"] = func() { b.set("a", TaskCompleted) }
		w := b.watch(WatchOptions{}, "a")
		ctx, pause := context.WithCancel(t.Context())
		if err := w.Drive(ctx, Host{OnTask: func(*Task) { pause() }}); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		var asked []string
		if err := w.Drive(t.Context(), agreeable(&asked)); err != nil || len(asked) != 1 {
			t.Fatalf("%v, after asking %q", err, asked)
		}
	})
}

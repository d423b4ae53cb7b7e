package calls

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// unattendedLimit is how long a question stays open while nobody follows the call.
	unattendedLimit = time.Minute
	// roundLimit takes its place while a stateless client is away getting answers.
	roundLimit = 10 * time.Minute
	// maxQuestions bounds the open questions of one call.
	maxQuestions = 256
)

// questions is what an owner knows of its runner's requests for input.
type questions struct {
	open      map[string]string // the server's key, by the key that clients see
	used      map[string]bool   // every key that this owner has given out
	inherited bool              // earlier owners gave out keys too
	followers int               // on this replica
	deadline  time.Time         // when open questions fail, if nobody follows
}

// keyFor returns the server's own key where that is sure to be unused.
func (q *questions) keyFor(serverKey string, seq uint64) string {
	key := serverKey
	for q.used[key] || q.inherited && key == serverKey {
		key = fmt.Sprintf("%s~%d", key, seq)
	}
	q.used[key] = true
	return key
}

// allow keeps questions open for at least d more.
func (q *questions) allow(d time.Duration) {
	if deadline := time.Now().Add(d); deadline.After(q.deadline) {
		q.deadline = deadline
	}
}

// ask opens a challenge's questions.
func (o *owner) ask(runner Runner, challenge *client.Challenge) {
	asked := challenge.Questions
	if len(asked) == 0 || len(o.summary().Questions)+len(asked) > maxQuestions {
		// Nothing to show: the round has only the server's state, or is refused.
		o.noteRefusal(runner.Answer(refusals(asked, "too many questions are open")))
		return
	}
	o.change(func() {
		q := &o.questions
		if q.open == nil {
			q.open, q.used = map[string]string{}, map[string]bool{}
		}
		if len(q.open) == 0 {
			q.deadline = time.Time{}
		}
		q.allow(unattendedLimit)
		renamed := make(map[string]client.Question, len(asked))
		for serverKey, question := range asked {
			key := q.keyFor(serverKey, o.now.Seq+1)
			q.open[key], renamed[key] = serverKey, question
		}
		open := maps.Clone(renamed)
		maps.Copy(open, o.now.Questions)
		o.now.Questions, o.now.Status = open, client.TaskInputRequired
		o.add(Entry{Kind: Asked, Questions: renamed})
	})
}

// answer passes on the answers to open questions, and ignores the others.
func (o *owner) answer(answers client.Answers, withdrawn bool) {
	var runner Runner
	wanted := client.Answers{}
	o.change(func() {
		var keys []string
		for key, answer := range answers {
			if serverKey, ok := o.questions.open[key]; ok {
				keys, wanted[serverKey] = append(keys, key), answer
			}
		}
		o.closeQuestions(keys, withdrawn)
		runner = o.runner
	})
	if runner != nil && len(wanted) > 0 {
		o.noteRefusal(runner.Answer(wanted))
	}
}

// withdraw closes a question that the server no longer asks.
func (o *owner) withdraw(serverKey string) {
	o.change(func() {
		for key, asked := range o.questions.open {
			if asked == serverKey {
				o.closeQuestions([]string{key}, true)
			}
		}
	})
}

// noteRefusal logs an answer that the runner did not take. Mostly the server has
// just finished without it, and its reply must not be lost over that.
func (o *owner) noteRefusal(err error) {
	if err != nil {
		o.book.logger.Debug("a server did not take an answer", "server", o.spec.Server, "tool", o.spec.Tool, "error", err)
	}
}

// closeQuestions records that keys are no longer open. It needs mu.
func (o *owner) closeQuestions(keys []string, withdrawn bool) {
	if len(keys) == 0 {
		return
	}
	slices.Sort(keys)
	open := maps.Clone(o.now.Questions)
	for _, key := range keys {
		delete(open, key)
		delete(o.questions.open, key)
	}
	if len(open) == 0 {
		open, o.now.Status = nil, client.TaskWorking
	}
	o.now.Questions = open
	o.add(Entry{Kind: Answered, Keys: keys, Withdrawn: withdrawn})
}

// attend counts a follower on this replica in or out.
func (o *owner) attend(delta int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.questions.followers += delta
	o.questions.allow(unattendedLimit)
}

// bePatient keeps the open questions open for at least d more.
func (o *owner) bePatient(d time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.questions.allow(d)
}

// unattended reports whether the open questions have waited too long. A task's
// wait for as long as it runs. It needs mu.
func (o *owner) unattended() bool {
	q := &o.questions
	return len(q.open) > 0 && !o.now.IsTask && q.followers == 0 && time.Now().After(q.deadline)
}

// failQuestions answers all open questions with an error.
func (o *owner) failQuestions(why string) { o.answer(refusals(o.summary().Questions, why), true) }

func refusals(questions map[string]client.Question, why string) client.Answers {
	answers := make(client.Answers, len(questions))
	for key := range questions {
		answers[key] = client.Answer{Error: wire.Errorf(wire.CodeInternal, "The question got no answer: %s", why).Raw()}
	}
	return answers
}

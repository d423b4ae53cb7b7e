package client_test

import (
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

const taskCreated = `{"resultType":"task","taskId":"secret-id","status":"working","pollIntervalMs":5000}`

// startTask returns an operation whose request has just become a task.
func (p *peer) startTask() *client.Operation {
	p.Helper()
	op := p.conn.Start(pay(following, relayed))
	p.result(p.expect("tools/call"), taskCreated)
	want(p.T, p.event(op).Task.ID, "secret-id")
	return op
}

// polled waits for the next poll and answers it with these members.
func (p *peer) polled(op *client.Operation, members string) {
	p.Helper()
	pass(5 * time.Second)
	p.noEvent(op)
	p.result(p.expect("tasks/get"), `{"taskId":"secret-id","pollIntervalMs":5000,`+members+`}`)
}

func TestTaskComesBackAsATask(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.conn.Start(pay(func(r *client.Request) { r.Capabilities = client.Raw(hasTasks) }))
		p.discovered(hasTasks)
		p.noEvent(op)
		p.result(p.expect("tools/call"), taskCreated)
		task, err := client.ParseTask(p.event(op).Reply)
		must(p.T, err)
		want(p.T, task.Status, client.TaskWorking)
		pass(time.Minute)
		p.expectSilence()
	})
}

func TestTaskIsFollowedThroughItsQuestions(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.startTask()
		pass(4 * time.Second)
		p.noEvent(op)
		p.expectSilence()

		const asking = `"status":"input_required",` + twoQuestions
		p.polled(op, asking)
		want(p.T, p.event(op).Task.Status, client.TaskInputRequired)
		want(p.T, len(p.event(op).Challenge.Questions), 2)
		p.polled(op, asking)
		p.noEvent(op) // the same questions are not asked twice

		must(p.T, op.Answer(answer("a")))
		update := p.expect("tasks/update")
		wantJSON(p.T, update.Body.Raw(), `{"taskId":"secret-id","inputResponses":{"a":`+accepted+`}}`)
		p.result(update, `{}`)
		p.polled(op, `"status":"working"`)
		want(p.T, p.event(op).Task.Status, client.TaskWorking)
		want(p.T, p.event(op).Notification.Body.Text("requestId"), "b")

		p.polled(op, `"status":"completed","result":{"n":9007199254740993,"_meta":{"k":1}}`)
		want(p.T, p.event(op).Task.Ended(), true)
		wantJSON(p.T, p.event(op).Reply.RawBody(), `{"n":9007199254740993,"resultType":"complete","_meta":{"k":1}}`)
	})
}

func TestTaskEndings(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.startTask()
		p.polled(op, `"status":"failed","error":{"code":7,"message":"crashed"}`)
		p.event(op)
		want(p.T, p.event(op).Reply.Err().Code, 7)

		op = p.startTask()
		p.polled(op, `"status":"cancelled"`)
		p.event(op)
		p.ends(op, client.ErrUnknown, client.ErrTaskCancelled)

		op = p.startTask()
		p.polled(op, `"status":"secret"`)
		p.ends(op, client.ErrUnknown, client.ErrInvalidTask)

		op = p.startTask()
		op.Cancel("enough")
		want(p.T, p.expect("tasks/cancel").Body.Text("taskId"), "secret-id")

		op = p.startTask()
		p.pipe.Close()
		p.ends(op, client.ErrUnknown)
	})
}

func TestRefusedUpdateAsksAgain(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.startTask()
		p.polled(op, `"status":"input_required",`+oneQuestion)
		p.event(op)
		p.event(op)
		must(p.T, op.Answer(answer("a")))
		p.say(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"no"}}`, p.expect("tasks/update").ID)
		p.noEvent(op)
		p.polled(op, `"status":"input_required",`+oneQuestion)
		want(p.T, len(p.event(op).Challenge.Questions), 1)
	})
}

func TestLostPollIsTriedThreeTimes(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.startTask()
		for range 3 {
			p.noEvent(op)
			pass(5 * time.Second)
			p.noEvent(op)
			p.result(p.expect("tasks/get"), `NaN`)
		}
		p.ends(op, client.ErrUnknown)
	})
}

func TestResumedTaskIsNeverCalledAgain(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.conn.Start(pay(func(r *client.Request) { r.ResumeTask = "secret-id" }))
		p.polled(op, `"status":"completed","result":`+finished)
		p.event(op)
		want(p.T, p.event(op).Reply.Body.Text("resultType"), "complete")
		p.expectSilence()
	})
	converse(t, session, func(p *peer) {
		p.ends(p.conn.Start(client.Request{ResumeTask: "secret-id"}), client.ErrUnknown, client.ErrNoTasks)
	})
}

func TestTaskThatItsServerForgotIsUnknown(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.startTask()
		pass(5 * time.Second)
		p.noEvent(op)
		p.say(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"no such task"}}`, p.expect("tasks/get").ID)
		p.ends(op, client.ErrUnknown)
	})
}

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/redistest"
)

func waiting(s task.State) bool { return s == task.Waiting }

// leaveUnsent returns n tasks of which the first few have ended. The others wait behind a pause.
func (s *site) leaveUnsent(n, ended int) []api.Task {
	tasks := s.submit(s.requests(0, ended))
	s.awaitFinal(ended)
	s.command(0, "pause", s.upstreams[0])
	return append(tasks, s.submit(s.requests(ended, n-ended))...)
}

// unlisted keeps jobs out of the vendor's list, where the gateway would soon find those of restored tasks by itself.
const unlisted = sandbox.Duration(time.Hour)

func TestImportBuysNothingAgain(t *testing.T) {
	long(t)
	s := newSite(t, options{redis: redistest.Start(t).URL(), upstreams: []string{replicate}, settings: "max_in_flight: 5"})
	s.sandbox.SetFaults(sandbox.Faults{ListLag: unlisted})
	gateway := s.start()
	held := s.holdReplies()
	tasks := s.submit(s.requests(0, 40))
	until(t, "the first are sent", func() bool { return held.calls.Load() >= 4 })
	s.command(0, "export", "backup.jsonl")
	s.releaseReplies()
	s.audit(tasks)
	gateway.stop()

	s.env = []string{"GATEWAY_REDIS=" + redistest.Start(t).URL()}
	assert.Regexp(t, `3[56] tasks of models held`, s.command(0, "import", "backup.jsonl"))
	s.start()
	s.awaitFinding(diagnosis.Restored)
	s.awaitTask(s.submit(s.requests(40, 1))[0].ID) // it is last in line
	assert.Equal(t, 41, s.sandbox.Totals().Runs)

	// The operator finds all but one at the vendor.
	for _, bought := range read[api.TaskList](s.client, "/v1/tasks?state=waiting").Tasks[1:] {
		require.True(t, s.post("/v1/tasks/"+string(bought.ID)+"/cancel", nil).ok())
	}
	s.command(0, "resume", replicate)
	until(t, "that one is sent", func() bool { return s.count(waiting) == 0 })
	assert.Equal(t, 42, s.sandbox.Totals().Runs)
}

func (c client) awaitTask(id task.ID) (got api.Task) {
	c.t.Helper()
	until(c.t, string(id)+" is final", func() bool {
		a := c.get("/v1/tasks/" + string(id))
		if a.ok() {
			got = decode[api.Task](c.t, a)
		}
		return got.State.Final()
	})
	return got
}

func TestRedisThatGoesBackToASnapshotBuysNothingAgain(t *testing.T) {
	long(t)
	server := redistest.Start(t, "--appendonly", "no")
	s := newSite(t, options{redis: server.URL(), upstreams: []string{replicate}, settings: pollNever, more: allowUnsafe})
	s.start()
	tasks := s.leaveUnsent(20, 5)
	require.NoError(t, server.Client().Save(t.Context()).Err())
	s.sandbox.SetFaults(sandbox.Faults{UnreachableWebhooks: true, ListLag: unlisted})
	s.command(0, "resume", replicate)
	tasks = append(tasks, s.submit(s.requests(20, 5))...)
	s.awaitAccepted(20)

	server.Restart()

	assert.Contains(t, s.awaitFinding(diagnosis.StoreLostData).Message, "went back to an older state")
	assert.Contains(t, s.awaitFinding(diagnosis.Restored).Message, "15 restored tasks")
	s.sandbox.SetFaults(sandbox.Faults{})
	s.audit(tasks)
	assert.Contains(t, s.command(0, "resume", replicate), "lost data", "this ends only the pause, which came back with the older state")
	s.command(0, "resume", replicate)
	s.awaitNoFinding()
}

func TestRedisThatComesBackEmptyKeepsTheResultsThatArrive(t *testing.T) {
	long(t)
	server := redistest.Start(t, "--appendonly", "no")
	s := newSite(t, options{redis: server.URL(), upstreams: allUpstreams, settings: pollNever, more: allowUnsafe, sandbox: sandbox.Options{Faults: unreachable}})
	s.start()
	tasks := s.submit(s.requests(0, 12))
	s.awaitAccepted(12)

	server.Restart()

	s.awaitFinding(diagnosis.StoreLostData)
	s.sandbox.SetFaults(sandbox.Faults{})
	s.audit(tasks)
	assert.Contains(t, s.command(6, "status"), "The store lost data")
}

func TestTaskThatRedisEvictedIsReportedAndBreaksNothing(t *testing.T) {
	long(t)
	server := redistest.Start(t)
	s := newSite(t, options{redis: server.URL(), settings: pollNever, sandbox: sandbox.Options{Faults: unreachable}})
	s.start()
	list := s.requests(0, 3)
	tasks := s.submit(list)
	s.awaitAccepted(3)
	redis := server.Client()
	for _, lost := range tasks[:2] {
		require.NoError(t, redis.Del(t.Context(), redis.Keys(t.Context(), "gw:*"+lost.ID.Serial()).Val()...).Err())
	}

	again := s.post("/v1/tasks", encode(list[0]))

	require.True(t, again.ok(), "%s", again.body)
	s.awaitFinding(diagnosis.StoreLostData)
	s.sandbox.SetFaults(sandbox.Faults{})
	assert.True(t, agrees(s.awaitTask(tasks[1].ID), s.runs()[list[1].Key][0]), "its webhook brought the result")
	s.awaitFinal(3)
	assert.Equal(t, 3, s.sandbox.Totals().Runs, "the repeated request waits for an operator")
	s.command(0, "cancel", string(decode[api.Task](t, again).ID))
	assert.Len(t, read[api.TaskList](s.client, "/v1/tasks").Tasks, s.count(anyState))
}

func TestExportUnderLoadGivesOneEventForEachTask(t *testing.T) {
	long(t)
	s := newSite(t, options{redis: redistest.Start(t).URL(), settings: pollSoon})
	gateway := s.start()
	tasks := s.submit(s.requests(0, 600))
	until(t, "tasks are ending", func() bool { return s.count(task.State.Final) > 0 })
	s.command(0, "export", "backup.jsonl")
	s.awaitFinal(len(tasks))
	gateway.stop()

	s.env = []string{"GATEWAY_REDIS=" + redistest.Start(t).URL()}
	s.command(0, "import", "backup.jsonl")
	s.start()
	s.audit(tasks)
}

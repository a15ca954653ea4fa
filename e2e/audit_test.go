package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
)

// faults lists the keys of the tasks for which a promise was broken.
type faults struct{ Lost, Wrong, RunTwice, SettledTwice []string }

// audit waits for the acknowledged tasks, which must be all that the site has, and
// holds each against the sandbox's ledger. It returns them as they ended.
func (s *site) audit(acknowledged []api.Task) (ended []api.Task) {
	s.t.Helper()
	s.awaitFinal(len(acknowledged))
	assert.Equal(s.t, len(acknowledged), s.count(anyState), "tasks stored")
	runs := s.runs()
	var found faults
	for _, acked := range acknowledged {
		got, key := s.task(acked.ID), string(acked.Key)
		switch ran := runs[key]; {
		case len(ran) == 0 || !got.State.Final():
			found.Lost = append(found.Lost, key)
		case len(ran) > 1:
			found.RunTwice = append(found.RunTwice, key)
		case !agrees(got, ran[0]):
			found.Wrong = append(found.Wrong, key)
		case s.decisions(got.ID)[task.Settled] > 1:
			found.SettledTwice = append(found.SettledTwice, key)
		}
		ended = append(ended, got)
	}
	require.Zero(s.t, found)
	assert.Len(s.t, runs, len(acknowledged), "prompts in the ledger")
	feed, _ := s.events("")
	auditEvents(s.t, "the feed", feed, ended)
	return ended
}

// runs returns the ledger by prompt, which does not depend on any key that the
// gateway sent.
func (s *site) runs() map[string][]sandbox.Run {
	runs := map[string][]sandbox.Run{}
	for _, run := range s.sandbox.Ledger().Runs {
		runs[run.Prompt] = append(runs[run.Prompt], run)
	}
	return runs
}

func agrees(got api.Task, run sandbox.Run) bool {
	return string(got.State) == run.Outcome && string(got.UpstreamID) == run.ID &&
		(got.State != task.Succeeded || string(got.Result) == run.Result)
}

// auditEvents wants exactly one final event for each task, with the task's outcome.
func auditEvents(t *testing.T, whose string, events []api.Event, ended []api.Task) {
	t.Helper()
	finals := map[task.ID][]api.Event{}
	for _, e := range events {
		if e.Data.State.Final() {
			finals[e.Data.ID] = append(finals[e.Data.ID], e)
		}
	}
	var found faults
	for _, want := range ended {
		switch got, key := finals[want.ID], string(want.Key); {
		case len(got) == 0:
			found.Lost = append(found.Lost, key)
		case len(got) > 1:
			found.SettledTwice = append(found.SettledTwice, key)
		case got[0].Type != "task."+string(want.State) || string(got[0].Data.Result) != string(want.Result):
			found.Wrong = append(found.Wrong, key)
		}
	}
	assert.Zero(t, found, "events of %s", whose)
	assert.Equal(t, len(ended), len(finals), "tasks with a final event in %s", whose)
}

func settlers(tasks []api.Task) map[task.Source]int {
	counts := map[task.Source]int{}
	for _, t := range tasks {
		counts[task.Source(t.SettledBy)]++
	}
	return counts
}

package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/sandbox/morelogin"
	"github.com/gateway/gateway/internal/task"
)

// audit is the gateway's story held against the upstream's.
type audit struct {
	byWebhook, byPoll int
	// lost counts the tasks that lack the very result that the upstream made for their prompt.
	lost, runTwice int
	dropped, polls int
	rescued        task.ID
}

// auditPrompts takes the tasks in the order of demoPrompts, with their results.
func auditPrompts(tasks []api.Task, ledger sandbox.Ledger) (a audit) {
	runs := map[string][]sandbox.Run{}
	for _, run := range ledger.Runs {
		runs[run.Prompt] = append(runs[run.Prompt], run)
	}
	for n, t := range tasks {
		own, same := runs[demoPrompt(n)], false
		for _, run := range own {
			same = same || run.ID == string(t.UpstreamID) && run.Result == string(t.Result)
			a.dropped += run.Webhooks.Dropped
			a.polls += run.Polls
		}
		if len(own) > 1 {
			a.runTwice++
		}
		switch {
		case t.State != task.Succeeded || !same:
			a.lost++
		case task.Source(t.SettledBy) == task.FromWebhook:
			a.byWebhook++
		default:
			a.byPoll++
			a.rescued = cmp.Or(a.rescued, t.ID)
		}
	}
	return a
}

// report prints the summary, and returns an error if it shows a broken promise.
func report(out io.Writer, a audit, steps []api.Task, phones morelogin.Ledger) error {
	fmt.Fprintf(out, `
querying.ai dropped %d webhooks, and was polled %d times
  by webhook       %3d
  rescued by poll  %3d
  lost             %3d  (missing, or not byte for byte what the upstream made)
  run twice        %3d

MoreLogin ran %d operations, and has %d phones left on
`, a.dropped, a.polls, a.byWebhook, a.byPoll, a.lost, a.runTwice, len(phones.Runs), len(phones.PhonesOn))
	chainHeld := len(phones.Runs) == len(steps) && len(phones.PhonesOn) == 0
	for i, t := range steps {
		fmt.Fprintf(out, "  %-15s  %s\n", t.Operation, t.State)
		chainHeld = chainHeld && t.State == task.Succeeded && phones.Runs[i].Outcome == string(task.Succeeded)
	}
	switch {
	case a.lost > 0 || a.runTwice > 0:
		return fmt.Errorf("%d results were lost, and %d tasks ran twice", a.lost, a.runTwice)
	case !chainHeld:
		return fmt.Errorf("the chain's %d steps did not each succeed once, leaving the phone off", len(steps))
	}
	return nil
}

package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/words"
)

// Pause is a pause, with the calls that it holds back.
type Pause struct {
	task.Pause
	Calls task.Lane
}

// Pauses lists what holds calls back, the gravest first.
func (u Upstream) Pauses(now task.Time) (pauses []Pause) {
	add := func(p *task.Pause, calls task.Lane) {
		if p != nil {
			pauses = append(pauses, Pause{*p, calls})
		}
	}
	if u.Closed != nil && u.Closed.Cause != task.ByOperator {
		add(u.Closed, task.SubmitLane)
	}
	add(u.Held, task.SubmitLane)
	add(u.Blobs.Pause, task.SubmitLane)
	add(u.Polls.Pause, task.PollLane)
	add(u.Submits.Pause, task.SubmitLane)
	// A ceiling holds nothing back without a line, or once probes get through.
	if u.Ceiling != nil && u.InLine > 0 && now < u.Ceiling.Pause.ProbeAt.Add(10*time.Second) {
		add(&u.Ceiling.Pause, task.SubmitLane)
	}
	return pauses
}

// ownCauses are the gateway's own reasons not to buy, which have rules of their own.
var ownCauses = []task.Cause{task.UntrustedStore, task.NoBlobStore, task.Renamed}

// pauses has one finding for each cause, which can pause both submits and polls.
func pauses(u Upstream, now task.Time) (found []Finding) {
	all := u.Pauses(now)
	for i, p := range all {
		sameCause := func(other Pause) bool { return other.Cause == p.Cause }
		if slices.ContainsFunc(all[:i], sameCause) || slices.Contains(ownCauses, p.Cause) {
			continue
		}
		calls := "Submits"
		if p.Calls == task.PollLane {
			if calls = "Polls"; slices.ContainsFunc(all[i+1:], sameCause) {
				calls = "Submits and polls"
			}
		}
		found = append(found, u.pauseFinding(p.Pause, calls, now))
	}
	return found
}

func (u Upstream) pauseFinding(p task.Pause, calls string, now task.Time) Finding {
	name := "`" + u.Name + "`"
	f := Finding{
		Level: Problem, Quote: Quote{"It said", p.Detail},
		Cost: fmt.Sprintf("%s were paused %s, with %s waiting and %s at the upstream. No task fails for this.",
			calls, words.Relative(p.Since.Sub(now)), words.Count(u.Counts[task.Waiting], "task"), words.Number(task.InFlight(u.Counts))),
	}
	if p.ProbeAt.Sub(now) >= time.Second {
		f.Cost += " The next try is " + words.Relative(p.ProbeAt.Sub(now)) + "."
	}
	switch p.Cause {
	case task.BadKey:
		f.Code, f.What = PausedAuth, name+" refuses the gateway's credentials"
		f.Fix = fmt.Sprintf("Put a valid key under `upstreams.%s` and reload (SIGHUP), or restore this one at the upstream. `gateway doctor` checks it.", u.Name)
	case task.Credit:
		f.Code, f.What = PausedCredit, name+" is out of credit"
		f = f.withFix("Buy credit, or raise the key's spending limit. Submits resume by themselves, or at once with %s.", u.resumeCommand(), "“Try now”")
	case task.RateLimit:
		f.Level, f.Code, f.What = Note, PausedRate, name+" asks for fewer calls"
		f.Fix = "Nothing, unless it lasts. Then set `rate` below the upstream's limit."
	case task.Concurrency:
		f.Level, f.Code, f.What = Note, PausedConcurrency, name+" runs as many tasks as the plan allows"
		f.Cost = fmt.Sprintf("Waiting tasks (%s) are sent as others end.", words.Number(u.Counts[task.Waiting]))
		f.Fix = "Nothing, unless that is too slow. Then raise the plan's limit at the upstream."
	case task.ByOperator:
		f.Level, f.Code, f.What = Note, PausedOperator, "An operator paused submits to "+name
		f = f.withFix("When the reason has passed, %s. Polls and webhooks go on meanwhile.", "run "+u.resumeCommand(), "press “Resume”")
	default:
		f.Code, f.What, f.Quote.Label = PausedUnavailable, name+" is not answering", "Last error"
		f.Fix = "Check the upstream's status page, `base_url` and the way out of this network. Calls resume by themselves."
	}
	return f
}

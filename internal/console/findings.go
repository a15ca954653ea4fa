package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// freshRefusal is how long a refused webhook stays on the overview.
const freshRefusal = 15 * time.Minute

type severity uint8

const (
	note     severity = iota // the gateway deals with it
	warning                  // needs a person
	critical                 // work has stopped, or results are at risk
)

func (s severity) String() string { return [...]string{"note", "warning", "critical"}[s] }

// finding is something wrong, in words, with what to do about it. Title,
// Effect and Fix are the console's own prose; others' words go in Quote.
type finding struct {
	ID                 string
	Severity           severity
	Title, Effect, Fix string
	// QuoteLabel introduces Quote.
	QuoteLabel, Quote string
	// Button leads to Link, or posts to Action.
	Button, Link, Action string
}

// findings returns what is wrong with the upstream.
func (u upstream) findings() (found []finding) {
	add := func(kind string, f finding) {
		f.ID = u.Name + "-" + kind
		found = append(found, f)
	}
	if u.AtRisk(u.WindowClosesAt) {
		add("window", u.windowFinding())
	}
	for i, p := range u.Pauses {
		// One cause can pause both submits and polls.
		if slices.IndexFunc(u.Pauses, func(o api.Pause) bool { return o.Reason == p.Reason }) == i {
			add(string(p.Reason), u.pauseFinding(p))
		}
	}
	if u.Webhooks.State == api.Degraded {
		add("degraded", u.degradedFinding())
	}
	if r := u.LastRefusal; r != nil && task.Now().Sub(r.At) < freshRefusal {
		add("refused", u.refusalFinding(*r))
	}
	if l := u.Lookups; l.Failing > 0 && !u.PollsPaused() {
		add("lookups", finding{
			Severity: warning, Title: fmt.Sprintf("Polls of %s of `%s` keep failing", count(l.Failing, "task"), u.Name),
			Effect:     "They go on for as long as the results could exist.",
			QuoteLabel: "The oldest met", Quote: string(l.Seen),
			Fix:    "For an unmapped status, add a rule to the profile. For not found, check `base_url` and the profile's poll path.",
			Button: "Open the task", Link: "/tasks/" + string(l.TaskID),
		})
	}
	if n := u.Counts[task.Unknown]; n > 0 {
		add("unknown", finding{
			Severity: warning, Title: fmt.Sprintf("%s may or may not have reached `%s`", count(n, "task"), u.Name),
			Effect: "A submit went out and no usable reply came back. The gateway does not risk paying twice.",
			Fix:    "Look in the vendor's dashboard, then give each its upstream id, submit it anew or mark it failed.",
			Button: "Resolve", Link: u.TasksLink(string(task.Unknown)),
		})
	}
	if n := u.Counts[task.Expired]; n > 0 {
		add("expired", finding{
			Severity: warning, Title: fmt.Sprintf("%s of `%s` expired with no outcome", count(n, "task"), u.Name),
			Effect: "The gateway has stopped looking. Each task's page says why.",
			Fix:    "Poll each again, submit it anew or mark it failed.",
			Button: "Review", Link: u.TasksLink(string(task.Expired)),
		})
	}
	if n := u.Deliveries.Dead; n > 0 {
		add("dead", finding{
			Severity: warning, Title: fmt.Sprintf("A subscriber never heard of %s of `%s`", count(n, "task"), u.Name),
			Effect: "The deliveries are out of retries. The results are kept until those are replayed or discarded.",
			Fix:    "Repair the subscriber, then replay them.",
			Button: "See deliveries", Link: "/deliveries?upstream=" + u.Name,
		})
	}
	return found
}

func (u upstream) windowFinding() finding {
	verb := "closes"
	if u.WindowClosesAt <= task.Now() {
		verb = "closed"
	}
	f := finding{
		Severity: critical, Title: fmt.Sprintf("A result window at `%s` %s %s", u.Name, verb, relative(u.WindowClosesAt)),
		Effect: "After that the upstream may delete a result that the gateway has not read.",
		Fix:    "Open the task: its timeline says what the look-ups met.",
	}
	switch {
	case len(u.Closing) > 0 && u.Closing[0].State == task.Unknown && u.Closing[0].Next.Lane != task.PollLane:
		f.Fix = "The task is unknown, and cannot be polled until it is resolved."
	case u.PollsPaused():
		f.Fix = "End the pause on polls first. The closest windows are then polled before all else."
	case u.OverduePolls > 0:
		f.Fix = fmt.Sprintf("Polling is behind by %s. Raise `rate` or `workers` of this upstream.", count(u.OverduePolls, "poll"))
	}
	if len(u.Closing) > 0 {
		f.Button, f.Link = "Open the task", "/tasks/"+string(u.Closing[0].ID)
	}
	return f
}

func (u upstream) pauseFinding(p api.Pause) finding {
	stops := func(lane task.Lane) bool {
		return slices.ContainsFunc(u.Pauses, func(o api.Pause) bool { return o.Reason == p.Reason && o.Calls == lane })
	}
	calls := "Submits"
	if stops(task.PollLane) {
		if calls = "Polls"; stops(task.SubmitLane) {
			calls = "Submits and polls"
		}
	}
	f := finding{
		Severity: critical, QuoteLabel: "It said", Quote: string(p.Detail),
		Effect: fmt.Sprintf("%s were paused %s, with %s waiting and %s at the upstream. No task fails for this.",
			calls, relative(p.Since), count(u.Counts[task.Waiting], "task"), number(u.InFlight())),
	}
	// Resuming would lift an operator's pause as well.
	if p.Reason == task.ByOperator || !u.Held() {
		f.Button, f.Action = "Try now", "/upstreams/"+u.Name+"/resume"
	}
	switch name := "`" + u.Name + "`"; p.Reason {
	case task.BadKey:
		f.Title = name + " refuses the gateway's credentials"
		f.Fix = fmt.Sprintf("Put a valid key under `upstreams.%s` and restart, or restore this one at the vendor. `gateway doctor` checks it.", u.Name)
	case task.Credit:
		f.Title = name + " is out of credit"
		f.Fix = "Buy credit, or raise the key's spending limit. Submits resume by themselves."
	case task.Unavailable:
		f.Title, f.QuoteLabel = name+" is not answering", "Last error"
		f.Fix = "Check the vendor's status page, `base_url` and the way out of this network. Calls resume by themselves."
	case task.RateLimit:
		f.Severity, f.Title = note, name+" asks for fewer calls"
		f.Fix = "Nothing, unless it lasts. Then set `rate` below the vendor's limit."
	case task.Concurrency:
		f.Severity, f.Title, f.Button, f.Action = note, name+" runs as many tasks as the plan allows", "", ""
		f.Effect = fmt.Sprintf("Waiting tasks (%s) are sent as others end.", number(u.Counts[task.Waiting]))
		f.Fix = "Nothing, unless that is too slow. Then raise the plan's limit at the vendor."
	case task.ByOperator:
		f.Severity, f.Title, f.Button = warning, "An operator paused submits to "+name, "Resume"
		f.Fix = "Resume when the reason has passed. Polls and webhooks go on meanwhile."
	}
	return f
}

func (u upstream) degradedFinding() finding {
	last := "None has ever been accepted"
	if u.Webhooks.LastAt != 0 {
		last = "The last was accepted " + relative(u.Webhooks.LastAt)
	}
	instead := "The gateway polls faster instead, so results are late but not lost."
	if u.PollsPaused() {
		instead = "Polls are paused too, so no result comes in."
	}
	f := finding{
		Severity: warning, Title: "Webhooks from `" + u.Name + "` are not getting through",
		Effect:     fmt.Sprintf("%s, and %s went missing. %s", last, number(u.Webhooks.Missed), instead),
		QuoteLabel: "They are sent to", Quote: string(u.Webhooks.URL),
		Fix: "Make sure that this URL, from `public_url`, leads from the internet to `hooks_listen`. To try it, run `gateway doctor`.",
	}
	if u.refusesWebhooks() {
		f.Fix = "Requests do reach the gateway, which refuses them. Start with the reason for that."
	}
	return f
}

func (u upstream) refusalFinding(r task.Refusal) finding {
	f := finding{
		Severity: note, Title: "A webhook for `" + u.Name + "` was refused " + relative(r.At),
		Effect:     fmt.Sprintf("It came from %s and got HTTP %d. Polls find whatever it held.", r.Remote, r.Status),
		QuoteLabel: "Because", Quote: r.Reason,
		Fix:    "If the vendor sent it, compare `webhook_secrets` and `webhook_token` with its settings, or raise the limit named.",
		Button: "See refusals", Link: "/webhooks",
	}
	if u.Webhooks.State == api.Degraded && u.refusesWebhooks() {
		f.Severity = warning
	}
	return f
}

// refusesWebhooks reports whether the latest webhook is recent and was refused.
func (u upstream) refusesWebhooks() bool {
	r := u.LastRefusal
	return r != nil && r.At > u.Webhooks.LastAt && task.Now().Sub(r.At) < freshRefusal
}

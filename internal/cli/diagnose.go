package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// soon is how near a window must be to matter, and how recent a refusal.
const soon = time.Hour

type diagnosis struct {
	api.Upstream
	findings []Finding
}

// diagnose says what an upstream's figures mean. Refusals are newest first.
func diagnose(u api.Upstream, refusals []task.Refusal) []Finding {
	d := diagnosis{u, []Finding{}}
	d.pauses()
	d.webhooks(refusals)
	d.backlog()
	return d.findings
}

func (d *diagnosis) add(level Level, text, fix string) {
	d.findings = append(d.findings, Finding{level, d.Name, text, fix})
}

func (d *diagnosis) pauses() {
	resume := "`gateway resume " + d.Name + "`"
	for _, p := range d.Pauses {
		level, cause, fix := Problem, string(p.Reason), ""
		switch p.Reason {
		case task.BadKey:
			cause = "the upstream refuses the credentials"
			fix = "the key is wrong or revoked. Put a valid one in the configuration, check it with `gateway doctor`, and restart the gateway"
		case task.Credit:
			cause, fix = "the account has no credit", "buy credit, then "+resume
		case task.Unavailable:
			cause, fix = "the upstream is unavailable", "check the vendor's status page, and base_url with `gateway doctor`"
		case task.Concurrency:
			level, cause, fix = Note, "the plan's limit of open tasks is reached", "none is needed: tasks go out as others end"
		case task.RateLimit:
			level, cause, fix = Note, "the upstream throttles calls", "if this lasts, set a lower rate"
		case task.ByOperator:
			level, cause, fix = Note, "an operator paused them", resume
		}
		text := fmt.Sprintf("%ss were paused %s: %s", p.Calls, relative(p.Since), cause)
		if p.Detail != "" {
			text += fmt.Sprintf(" (%s)", p.Detail)
		}
		if p.ProbeAt > task.Now() {
			text += ". Next try " + relative(p.ProbeAt)
		}
		d.add(level, text, fix)
	}
}

func (d *diagnosis) webhooks(refusals []task.Refusal) {
	w := d.Webhooks
	// The state takes several misses to turn, but one with no webhook ever is telling.
	dark := w.State == api.Degraded || w.State == api.Healthy && w.LastAt == 0 && w.Missed > 0
	refused := len(refusals) > 0 && task.Now().Sub(refusals[0].At) <= soon
	// A refusal at a task's own URL was the upstream's, so its webhooks do arrive.
	if dark && (!refused || refusals[0].Task == "") {
		d.add(Problem, fmt.Sprintf("webhooks are not arriving at %s: %d missed, last received %s. Polls fetch the results meanwhile",
			w.URL, w.Missed, cmp.Or(relative(w.LastAt), "never")),
			"make public_url reachable from the upstream (DNS, TLS, firewall, proxy or tunnel); `gateway doctor` tests it")
	}
	if !refused {
		return
	}
	// Anybody can send a webhook, so refusals alone are no problem.
	level, last := Note, refusals[0]
	if dark {
		level = Problem
	}
	d.add(level, fmt.Sprintf("refused %s, the last %s from %s with %d: %s", count(w.Rejected, "webhook"), relative(last.At), last.Remote, last.Status, last.Reason),
		"if they are the upstream's, compare webhook_secrets and webhook_token with its settings")
}

func (d *diagnosis) backlog() {
	if d.OverduePolls > 0 && d.WindowClosesAt != 0 && d.WindowClosesAt.Sub(task.Now()) < soon {
		d.add(Problem, fmt.Sprintf("results are at risk: %s overdue, and the nearest window closes %s", count(d.OverduePolls, "poll"), relative(d.WindowClosesAt)),
			"end any pause of polls, or raise rate and workers")
	}
	// Under a pause, that is the cause.
	if l := d.Lookups; l.Failing > 0 && !d.PollsPaused() {
		d.add(Problem, fmt.Sprintf("polls of %s keep failing, as for %s (%s)", count(l.Failing, "task"), l.TaskID, l.Seen),
			"for unmapped_status, add a rule to the profile; for not_found, check base_url and the profile's poll path. Then restart the gateway")
	}
	commands := strings.NewReplacer("NAME", d.Name)
	if n := d.Counts[task.Unknown]; n > 0 {
		d.add(Problem, fmt.Sprintf("%s unknown: sent, with no usable reply", count(n, "task")),
			commands.Replace("if they stay in `gateway list -u NAME -s unknown`, look for each at the upstream, then `gateway resolve`"))
	}
	if n := d.Counts[task.Expired]; n > 0 {
		d.add(Problem, fmt.Sprintf("%s expired without a known outcome", count(n, "task")),
			commands.Replace("`gateway poll -u NAME -s expired` looks once more; `gateway resolve` decides about the rest"))
	}
	if n := d.Deliveries.Dead; n > 0 {
		d.add(Problem, fmt.Sprintf("dead deliveries for %s: a subscriber acknowledged no attempt", count(n, "task")),
			commands.Replace("repair the subscriber, then `gateway replay -u NAME`"))
	}
}

package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/words"
)

// These rules find tasks that need a person.

func leftOn(u Upstream, _ task.Time) []Finding {
	stops := u.Backlog.Attention[task.LeftOn]
	if len(stops.Tasks) == 0 {
		return nil
	}
	var each []string
	for _, t := range stops.Tasks {
		each = append(each, fmt.Sprintf("%s (%s)", t.Power.Stops, lastMet(t)))
	}
	if more := stops.Count - len(each); more > 0 {
		each = append(each, "and "+words.Number(more)+" more")
	}
	return []Finding{{
		Level: Problem, Code: LeftOn, Task: stops.Tasks[0].ID,
		What:  fmt.Sprintf("%s at `%s` should have taken effect by now", words.Count(stops.Count, "stop"), u.Name),
		Cost:  "What is left on is billed until it is off. The gateway keeps trying.",
		Quote: Quote{"Not known to be off", strings.Join(each, "; ")},
		Fix:   "Switch it off in the upstream's dashboard, or mend the error that the stop gets.",
	}}
}

func restored(u Upstream, _ task.Time) []Finding {
	held := u.Backlog.Attention[task.HeldRestored]
	if held.Count == 0 {
		return nil
	}
	return []Finding{{
		Level: Problem, Code: Restored, What: fmt.Sprintf("The gateway holds back %s of `%s`", words.Count(held.Count, "restored task"), u.Name),
		Cost: "Each was unsent in the copy of the store, or retries a task from that copy, and may have been bought since. Sending it could pay twice.",
		Fix:  findRestored(u.Traits.Records, "`gateway resolve TASK --candidates`", "with `gateway resolve`") + " Then " + u.resumeCommand() + " sends the rest.",

		ConsoleFix: findRestored(u.Traits.Records, "“See the candidates” on a task's page", "on its page") + " Then “Send them” sends the rest.",
	}}
}

// findRestored takes the ways to see a task's candidates, and to give it an id.
func findRestored(r task.Records, candidates, resolve string) string {
	attach := "Give each that was bought its job's id " + resolve + ", or cancel it."
	switch {
	case r.Lists && r.Evidence >= task.ByInspectedTag:
		return "The gateway takes the jobs that the upstream lists under their tags. Allow it time for that, and check what stays with " + candidates + "."
	case r.Lists && r.Evidence == task.ByContents:
		return "The gateway takes a batch by its tag only once the batch has ended. Until then, " + candidates + " shows the jobs that could be a task's. " + attach
	case r.Lists:
		return candidates + " shows the jobs that could be a task's. " + attach
	default:
		return "Look for them in the upstream's dashboard. " + attach
	}
}

func cancels(u Upstream, _ task.Time) []Finding {
	pending := u.Backlog.Attention[task.CancelPending]
	if len(pending.Tasks) == 0 {
		return nil
	}
	first := pending.Tasks[0]
	f := Finding{
		Level: Problem, Code: CancelFailed, Task: first.ID,
		What:  fmt.Sprintf("The cancel of %s has not taken effect at `%s`", words.Count(pending.Count, "task"), u.Name),
		Cost:  "The work may run on and be billed. The gateway keeps trying.",
		Quote: Quote{"The oldest", lastMet(first)},
		Fix:   "Cancel it in the upstream's dashboard, or mend the error that the cancel gets.",
	}
	if first.Cancel.Refused {
		f.Cost = "The upstream cannot or will not stop the work, so it runs on and may be billed."
		f.Fix = "Cancel it in the upstream's dashboard if that can be done. Otherwise this clears when the task ends."
	}
	return []Finding{f}
}

func failingPolls(u Upstream, _ task.Time) []Finding {
	failing := u.Backlog.Attention[task.LookupsFailing]
	if len(failing.Tasks) == 0 || u.Polls.Pause != nil { // under a pause, that is the cause
		return nil
	}
	first := failing.Tasks[0]
	return []Finding{{
		Level: Problem, Code: PollsFailing, Task: first.ID,
		What:  fmt.Sprintf("Polls of %s of `%s` keep failing", words.Count(failing.Count, "task"), u.Name),
		Cost:  "They go on for as long as the results could exist, and then the tasks expire.",
		Quote: Quote{"The oldest", lastMet(first)},
		Fix:   "For `unmapped_status`, add a rule to the profile. For `not_found`, check `base_url` and the profile's poll path. Then reload (SIGHUP). For `lookup_failed`, the task's history has the upstream's error, and the gateway goes on by itself once that passes.",
	}}
}

// lastMet names a task, and says what its latest call that went wrong met.
func lastMet(t *task.Task) string {
	setbacks := []task.Decision{task.Postponed, task.Doubted, task.Missing, task.LookupFailed, task.StatusUnknown, task.CancelFailed}
	for _, entry := range slices.Backward(t.History) {
		if slices.Contains(setbacks, entry.Decision) {
			return fmt.Sprintf("%s met %s: %s", t.ID, entry.Decision, entry.Seen)
		}
	}
	if t.Reason != "" {
		return fmt.Sprintf("%s is %s: %s", t.ID, t.State, t.Reason)
	}
	return fmt.Sprintf("%s is %s", t.ID, t.State)
}

func heldResends(u Upstream, _ task.Time) []Finding {
	held := u.Backlog.Attention[task.ResendHeld]
	if len(held.Tasks) == 0 {
		return nil
	}
	f := Finding{
		Level: Problem, Code: ResendHeld, Task: held.Tasks[0].ID,
		What: fmt.Sprintf("The gateway does not resend %s of `%s`", words.Count(held.Count, "unknown task"), u.Name),
		Cost: "Each was first sent with another key or `base_url`, or by an earlier release, and nothing shows that the account is still the same. " +
			"At another account a resend would pay twice.",
	}
	return []Finding{f.withFix("If the key or `base_url` has changed, put the earlier one back until these tasks have ended. "+
		"Otherwise look for them in the upstream's dashboard, and %s.", "use `gateway resolve`", "resolve each on its page")}
}

func turnedAway(u Upstream, _ task.Time) []Finding {
	refused := u.Backlog.Attention[task.TurnedAway]
	if len(refused.Tasks) == 0 {
		return nil
	}
	return []Finding{{
		Level: Problem, Code: TurnedAway, Task: refused.Tasks[0].ID,
		What:  fmt.Sprintf("`%s` keeps turning away %s", u.Name, words.Count(refused.Count, "task")),
		Cost:  "Each is sent again until `give_up_after`, and then fails. A batch that is larger than the account's whole queue is never accepted.",
		Quote: Quote{"For example", lastMet(refused.Tasks[0])},
		Fix:   "If a batch is too large for the queue, cancel it and submit it in parts. Otherwise mend the error that the submit gets, or wait for room.",
	}}
}

func unknownTasks(u Upstream, _ task.Time) []Finding {
	n := u.Counts[task.Unknown]
	if n == 0 {
		return nil
	}
	f := Finding{
		Level: Problem, Code: UnknownTasks, What: fmt.Sprintf("%s may or may not have reached `%s`", words.Count(n, "task"), u.Name),
		Cost: "A submit went out and no usable reply came back. The gateway does not risk paying twice.",
	}
	return []Finding{findUnknown(f, u, "")}
}

// findUnknown gives the finding its advice on unknown tasks, which ends with more.
func findUnknown(f Finding, u Upstream, more string) Finding {
	var searching string
	switch r := u.Traits.Records; {
	case r.Evidence < task.ByContents:
	case r.Lists:
		searching = "The gateway looks for their jobs in the upstream's list. "
	default:
		searching = "The gateway finds a job when the account's webhook names it. "
	}
	look := "look in the upstream's dashboard"
	if u.Traits.Records.Lists {
		look = "see `gateway resolve TASK --candidates`"
	}
	return f.withFix(searching+"%s, give each its upstream id, submit it anew or mark it failed."+more,
		fmt.Sprintf("For those that stay in `gateway list -u %s -s unknown`, %s. With `gateway resolve`", u.Name, look),
		"“Resolve” lists the tasks that are still unknown. Look for their jobs, and then, on their pages")
}

func filledByUnknown(u Upstream, _ task.Time) []Finding {
	if u.MaxInFlight == 0 || u.Counts[task.Unknown] < u.MaxInFlight {
		return nil
	}
	f := Finding{
		Level: Problem, Code: PausedUnknown, What: fmt.Sprintf("Sending to `%s` has stopped: unknown tasks fill `max_in_flight`", u.Name),
		Cost: fmt.Sprintf("Each may be running at the upstream, so it keeps its place until it is found, resolved or expired. Waiting: %s.", words.Count(u.Counts[task.Waiting], "task")),
	}
	return []Finding{findUnknown(f, u, " Or raise `max_in_flight`.")}
}

func expiredTasks(u Upstream, _ task.Time) []Finding {
	n := u.Counts[task.Expired]
	if n == 0 {
		return nil
	}
	return []Finding{{
		Level: Problem, Code: ExpiredTasks, What: fmt.Sprintf("%s of `%s` expired with no outcome", words.Count(n, "task"), u.Name),
		Cost: "The gateway has stopped looking, and the work may have been paid for. Each task's reason says why.",
		Fix:  fmt.Sprintf("`gateway poll -u %s -s expired` looks once more. With `gateway resolve`, submit the rest anew or mark them failed.", u.Name),

		ConsoleFix: "“Review” lists them. On a task's page, “Poll now” looks once more. Submit the rest anew there, or mark them failed.",
	}}
}

func lateResults(u Upstream, _ task.Time) []Finding {
	late := u.Backlog.Attention[task.LateResult]
	if len(late.Tasks) == 0 {
		return nil
	}
	f := Finding{
		Level: Problem, Code: LateResult, Task: late.Tasks[0].ID,
		What: fmt.Sprintf("The result of %s of `%s` came after an operator had marked it failed", words.Count(late.Count, "task"), u.Name),
		Cost: "The work is paid for, and applications were told that it failed. The state stays, and a retry would pay twice.",
	}
	return []Finding{f.withFix("Read the result %s, and cancel any retry. This clears after a day, and the result stays.",
		"at `/v1/tasks/"+string(f.Task)+"/result`", "on the task's page")}
}

func deadDeliveries(u Upstream, _ task.Time) []Finding {
	dead := u.Backlog.Attention[task.DeadDelivery]
	if dead.Count == 0 {
		return nil
	}
	var example Quote
	for _, t := range dead.Tasks {
		if i := slices.IndexFunc(t.Outbox, task.Delivery.Dead); i >= 0 {
			d := t.Outbox[i]
			example = Quote{"For example", strings.TrimSpace(d.Subscriber + ": " + d.LastError + " " + d.LastReply)}
		}
	}
	return []Finding{{
		Level: Problem, Code: DeadDeliveries, What: fmt.Sprintf("A subscriber never heard of %s of `%s`", words.Count(dead.Count, "task"), u.Name), Quote: example,
		Cost: "The deliveries are out of retries. Their tasks are kept at least until the deliveries are replayed or discarded.",
		Fix:  fmt.Sprintf("Repair the subscriber, then replay them: in the console, or by `gateway replay -u %s`.", u.Name),

		ConsoleFix: "Repair the subscriber, then replay them on the page of deliveries.",
	}}
}

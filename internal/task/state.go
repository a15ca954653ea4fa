package task

// State is where a task stands.
type State string

// The states. docs/reference/guarantees.md draws the ways between them.
const (
	Waiting   State = "waiting"   // stored here, not accepted upstream yet
	Submitted State = "submitted" // accepted, no status seen yet
	Pending   State = "pending"
	Running   State = "running"
	Unknown   State = "unknown" // a write went out and no usable reply came back
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Expired   State = "expired" // no longer looked for; evidence can still settle it
)

// States lists every state, in the order of a task's life.
var States = []State{Waiting, Submitted, Pending, Running, Unknown, Succeeded, Failed, Cancelled, Expired}

// Final reports whether s is an outcome that nothing changes.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Ended reports whether the gateway has stopped working for an outcome.
func (s State) Ended() bool { return s.Final() || s == Expired }

// Accepted reports whether the task is known to be open at the upstream.
func (s State) Accepted() bool { return s == Submitted || s == Pending || s == Running }

// Source is the path by which something reached a task.
type Source string

// The sources. All but FromDelivery can settle a task.
const (
	FromWebhook  Source = "webhook"
	FromPoll     Source = "poll"
	FromSubmit   Source = "submit"
	FromOperator Source = "operator"
	FromGateway  Source = "gateway"
	FromDelivery Source = "delivery"
)

// Settlers lists the sources that can settle a task.
var Settlers = []Source{FromWebhook, FromPoll, FromSubmit, FromOperator, FromGateway}

// Reason says why a task is waiting, unknown, expired or cancelled.
type Reason string

// The reasons. A task that the upstream refused for now is waiting, with the refusal's Cause as its reason.
const (
	InLine           Reason = "in_line"
	Sending          Reason = "sending"
	Refused          Reason = "refused"
	NeedsFile        Reason = "needs_file"
	NeedsPredecessor Reason = "needs_predecessor"
	ResourceBusy     Reason = "resource_busy"
	Restored         Reason = "restored"
	StopTimer        Reason = "stop_after"

	NoReply      Reason = "no_reply"
	DuplicateKey Reason = "duplicate_key"
	// AccountChanged holds back the resend of a task that was first sent with another key or address.
	AccountChanged Reason = "account_changed"

	GaveUp        Reason = "gave_up"
	WindowClosed  Reason = "window_closed"
	NeverFound    Reason = "never_found"
	LookupsFailed Reason = "lookups_failed"
	Unresolved    Reason = "unresolved"
	TooLarge      Reason = "reply_too_large"
	ResultGone    Reason = "result_gone"

	ByCaller         Reason = "by_caller"
	ByUpstream       Reason = "by_upstream"
	NoFile           Reason = "no_file"
	PredecessorEnded Reason = "predecessor_ended"
	AlreadyStopped   Reason = "already_stopped"

	// OverBudget holds a task whose price does not fit a budget.
	OverBudget Reason = "budget"
	// KindIsLosing holds a task while others of its kind lose their files or results.
	KindIsLosing Reason = "losses"
	// Retrying is the reason of a failed task until its retry is stored.
	Retrying Reason = "retrying"
)

// Decision names what the gateway made of an observation. The same name
// appears in the history, the span and the log.
type Decision string

// The decisions.
const (
	Created          Decision = "created"
	Adopted          Decision = "adopted"
	Released         Decision = "released"
	AcceptedUpstream Decision = "accepted"
	Postponed        Decision = "postponed"
	Doubted          Decision = "doubted"
	Recovered        Decision = "recovered"
	Priced           Decision = "priced"
	Progressed       Decision = "progressed"
	Settled          Decision = "settled"
	Cued             Decision = "cued"
	Missing          Decision = "not_found"
	LookupFailed     Decision = "lookup_failed"
	StatusUnknown    Decision = "unmapped_status"
	Abandoned        Decision = "expired"
	Duplicate        Decision = "duplicate"
	Ignored          Decision = "ignored"
	Contradicted     Decision = "contradicted"
	WebhookMissed    Decision = "webhook_missed"
	CancelAsked      Decision = "cancel_requested"
	CancelSent       Decision = "cancel_sent"
	CancelFailed     Decision = "cancel_failed"
	Resubmitted      Decision = "resubmitted"
	RetryAsked       Decision = "retry_requested"
	CompletedGroup   Decision = "group_completed"
	Retried          Decision = "retried"
	Delivered        Decision = "delivered"
	Undelivered      Decision = "delivery_failed"
	DeliveryDead     Decision = "delivery_dead"
	Replayed         Decision = "delivery_replayed"
	Discarded        Decision = "delivery_discarded"
	KeptFile         Decision = "file_kept"
	FileFailed       Decision = "file_failed"
	LostFile         Decision = "file_lost"
	ErasedContent    Decision = "erased"
)

// Total adds up the tasks of all states.
func Total(counts map[State]int) (n int) {
	for _, count := range counts {
		n += count
	}
	return n
}

// InFlight adds up the tasks that are known to be open at the upstream.
func InFlight(counts map[State]int) (n int) {
	for state, count := range counts {
		if state.Accepted() {
			n += count
		}
	}
	return n
}

package sandbox

import (
	"net/http"
	"regexp"
	"time"
)

// Ledger is the sandbox's own record of what happened, to check a client's story against.
type Ledger struct {
	// Totals is the sum over Vendors.
	Totals  Totals            `json:"totals"`
	Vendors map[string]Totals `json:"vendors"`
	// Runs are grouped by vendor, in the order of acceptance. Retention removes none.
	Runs []Run `json:"runs,omitempty"`
}

// Run is one piece of work that a vendor accepted.
type Run struct {
	Vendor string `json:"vendor"`
	ID     string `json:"id"`
	Key    string `json:"idempotency_key,omitempty"`
	Prompt string `json:"prompt"`
	// Outside is set if the run was bought past the gateway, with Buy.
	Outside bool `json:"outside,omitempty"`
	// Status is the vendor's own word for the run as it stands.
	Status string `json:"status"`
	// Outcome is "succeeded", "failed" or "cancelled", and empty while the run is open.
	Outcome string `json:"outcome,omitempty"`
	// Charged is what the vendor has billed for the run, in credits.
	Charged float64 `json:"charged"`
	// Requests are the ids of a batch's.
	Requests []string `json:"requests,omitempty"`
	// Result is the output, byte for byte as its buyer should get it, and empty if there is none.
	Result string `json:"result,omitempty"`
	// Errors is the second file of a batch that has one.
	Errors     string    `json:"errors,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Webhooks   Webhooks  `json:"webhooks"`
	Polls      int       `json:"polls"`
	// Fetches counts calls for the result, where that is a call of its own.
	Fetches int `json:"fetches,omitempty"`
}

// Webhooks counts attempts.
type Webhooks struct {
	Sent         int `json:"sent"`
	Dropped      int `json:"dropped"` // withheld by a fault, and not counted as sent
	Acknowledged int `json:"acknowledged"`
}

func (w *Webhooks) add(o Webhooks) {
	w.Sent += o.Sent
	w.Dropped += o.Dropped
	w.Acknowledged += o.Acknowledged
}

// Totals counts calls and work.
type Totals struct {
	Runs         int      `json:"runs"`
	Open         int      `json:"open"`       // runs that have not finished
	Submits      int      `json:"submits"`    // submit calls, whatever became of them
	Refused      int      `json:"refused"`    // calls of any kind refused for the key, credit, plan, rate or load
	Duplicates   int      `json:"duplicates"` // submits with a key already used
	Uploads      int      `json:"uploads"`
	LostRequests int      `json:"lost_requests"`
	LostReplies  int      `json:"lost_replies"`
	Polls        int      `json:"polls"` // status calls, also for unknown ids
	Webhooks     Webhooks `json:"webhooks"`
	// BusySlotSeconds, divided by the plan limit and the time taken, is the plan's utilisation.
	BusySlotSeconds float64 `json:"busy_slot_seconds"`
	PeakBusy        int     `json:"peak_busy"` // the most slots in use at once
}

func (t *Totals) add(o Totals) {
	t.Runs += o.Runs
	t.Open += o.Open
	t.Submits += o.Submits
	t.Uploads += o.Uploads
	t.Refused += o.Refused
	t.Duplicates += o.Duplicates
	t.LostRequests += o.LostRequests
	t.LostReplies += o.LostReplies
	t.Polls += o.Polls
	t.Webhooks.add(o.Webhooks)
	t.BusySlotSeconds += o.BusySlotSeconds
	t.PeakBusy += o.PeakBusy
}

// Ledger returns a copy of the whole record. To wait for a condition, Totals is far cheaper.
func (s *Sandbox) Ledger() Ledger { return s.ledger(true) }

// Totals returns the sums over all vendors, in constant time.
func (s *Sandbox) Totals() Totals { return s.ledger(false).Totals }

func (s *Sandbox) getLedger(w http.ResponseWriter, r *http.Request) {
	ok(s.ledger(r.URL.Query().Get("runs") != "false")).write(w)
}

func (s *Sandbox) ledger(withRuns bool) Ledger {
	l := Ledger{Vendors: map[string]Totals{}}
	for _, a := range s.accounts {
		a.mu.Lock()
		totals := a.totals
		totals.BusySlotSeconds += float64(a.busy) * time.Since(a.busySince).Seconds()
		l.Vendors[a.name] = totals
		l.Totals.add(totals)
		if withRuns {
			for _, j := range a.jobs {
				l.Runs = append(l.Runs, a.entry(j))
			}
		}
		a.mu.Unlock()
	}
	return l
}

func (a *account) entry(j *job) Run {
	p := j.phase()
	run := Run{
		Vendor: a.name, ID: j.id, Key: j.key, Prompt: j.prompt, Status: j.status(p),
		Outcome:   statuses{succeeded: "succeeded", failed: "failed", cancelled: "cancelled"}[p],
		CreatedAt: j.created, FinishedAt: j.finished, Webhooks: j.webhooks, Polls: j.polls, Fetches: j.fetches,
		Charged: j.charge(), Outside: j.outside,
	}
	for _, id := range j.requests {
		run.Requests = append(run.Requests, untagged(id))
	}
	if j.hasOutput(p) {
		run.Result = untagged(string(onWire(a.vendor.result(j))))
	}
	if v, has := a.vendor.(*openAIBatch); has {
		run.Errors = string(v.errorFile(j))
	}
	return run
}

var idTag = regexp.MustCompile(`-gwtag[0-9a-f]{10}`)

// untagged removes the suffix that the gateway gives one id of a batch. The ledger can then show that two tasks
// bought the same.
func untagged(text string) string { return idTag.ReplaceAllString(text, "") }

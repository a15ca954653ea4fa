package api

import "github.com/gateway/gateway/internal/task"

// Upstream is how one account stands.
type Upstream struct {
	Name    string             `json:"name"`
	Profile string             `json:"profile"`
	Counts  map[task.State]int `json:"counts"`
	// Paused is the gravest of Pauses, or null.
	Paused *Pause  `json:"paused"`
	Pauses []Pause `json:"pauses"`
	// WindowClosesAt is the nearest of the open tasks' windows.
	WindowClosesAt task.Time `json:"window_closes_at"`
	// OverduePolls wait for budget, for a worker or for a pause to end.
	OverduePolls int        `json:"overdue_polls"`
	Lookups      Lookups    `json:"lookups"`
	Webhooks     Webhooks   `json:"webhooks"`
	Deliveries   Deliveries `json:"deliveries"`
	// FileNames are the fixed names that its tasks' files can have.
	FileNames []string `json:"file_names,omitempty"`
}

// InFlight counts the tasks that are known to be open at the upstream.
func (u Upstream) InFlight() int { return task.InFlight(u.Counts) }

// Lookups counts the open tasks whose last three look-ups failed, and gives the
// oldest of them with what it last met.
type Lookups struct {
	Failing int  `json:"failing"`
	TaskID  Text `json:"task_id"`
	Seen    Text `json:"seen"`
}

// LookupsOf describes the tasks whose look-ups fail.
func LookupsOf(failing task.Sample) (l Lookups) {
	if len(failing.Tasks) == 0 {
		return l
	}
	l.Failing, l.TaskID = failing.Count, Text(failing.Tasks[0].ID)
	for _, entry := range failing.Tasks[0].History {
		if entry.Source == task.FromPoll {
			l.Seen = Text(string(entry.Decision) + ": " + entry.Seen)
		}
	}
	return l
}

// Pause says which calls are held back, and why.
type Pause struct {
	Reason task.Cause `json:"reason"`
	Since  task.Time  `json:"since"`
	// Calls is "submit" or "poll".
	Calls task.Lane `json:"calls"`
	// Detail is what the upstream said.
	Detail  Text      `json:"detail"`
	ProbeAt task.Time `json:"probe_at"`
}

// Webhooks is how well an upstream's webhooks arrive.
type Webhooks struct {
	State    WebhookState `json:"state"`
	LastAt   task.Time    `json:"last_at"`
	Missed   int          `json:"missed"`
	Rejected int          `json:"rejected"`
	// URL is where the upstream is told to send them, without any token.
	URL Text `json:"url"`
	// GatewayID is what a GET of URL has in its GatewayIDHeader, if it leads here.
	GatewayID string `json:"gateway_id"`
}

// GatewayIDHeader tells gateways apart. Instances on one store share its value.
const GatewayIDHeader = "Gateway-Id"

// WebhookState sums up Webhooks.
type WebhookState string

// The states of an upstream's webhooks.
const (
	Healthy  WebhookState = "healthy"
	Degraded WebhookState = "degraded"
	Off      WebhookState = "off"
)

// Deliveries counts the tasks that have such deliveries.
type Deliveries struct {
	Pending int `json:"pending"`
	Dead    int `json:"dead"`
}

// UpstreamList is every configured upstream, by name.
type UpstreamList struct {
	Upstreams []Upstream `json:"upstreams"`
}

// RefusalList is an upstream's latest refused webhooks, newest first.
type RefusalList struct {
	Refusals []task.Refusal `json:"refusals"`
}

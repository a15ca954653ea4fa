package task

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

// Upstream is one account at a vendor. It knows the vendor's wire format and
// workflows; when and whether a call is made is the engine's business.
type Upstream interface {
	// Traits returns the vendor's facts and defaults.
	Traits() Traits
	// Check validates a request before anything is stored. Its errors are shown
	// to the caller.
	Check(Request) (Spec, error)
	// Plan names the task's next call. It is pure, and cheap: it runs with every
	// decision. It is asked about every task that is not final, expired ones too.
	Plan(*Task) Step
	// Do makes the call, and returns one observation for each of its tasks, in
	// order. Failures are observations too.
	Do(context.Context, Call) []Observation
	// Receive authenticates and reads a webhook. A body that it cannot read is no
	// error but a PollRequest.
	Receive(context.Context, Webhook) (Observation, error)
	// Probe checks the address and the credentials by a read that costs nothing.
	// It returns errors.ErrUnsupported if the vendor has no such read.
	Probe(context.Context) error
}

// Traits are the facts about a vendor that scheduling depends on, and its
// defaults. Configuration may override them.
type Traits struct {
	// Window is how long a result stays readable after completion, or after
	// creation with WindowFromCreation. Zero means no known end.
	Window             time.Duration
	WindowFromCreation bool
	GiveUpAfter        time.Duration
	RequestTimeout     time.Duration
	// KeyLifetime is how long after the first send a Repeatable step stays safe to repeat. Zero means forever.
	KeyLifetime time.Duration
	// IdempotencyKeys is set if a Repeatable step is safe to repeat only because the
	// vendor remembers its key, and so only within one account.
	IdempotencyKeys bool
	// Params are the values for the vendor's paths where a request gives none.
	Params map[string]string
	Rate   Rate
	// PollFirst and PollMax, when set, bound the first delay and every later one.
	PollFirst, PollMax time.Duration
	Callback           Callback
	// Broadcasts is set if the shared URL takes webhooks that name no task. Each has all open tasks polled.
	Broadcasts bool
	// SignsWebhooks is set if a signature alone can authenticate the shared URL.
	SignsWebhooks bool
	// CallbackNeedsHTTPS is set if the vendor refuses a callback URL without HTTPS. It is not set if BaseURL
	// is on loopback, where a simulated vendor answers.
	CallbackNeedsHTTPS bool
	// WebhookMethod is an HTTP method that the vendor's webhooks use besides POST.
	WebhookMethod string
	// Batches is set if each task is a batch of requests, and the Upstream can say which have no answer.
	Batches bool
	// Quotes is set if the vendor states a job's cost in the reply to its submit.
	Quotes bool
	// NoPoll is set if only a webhook can tell a task's outcome.
	NoPoll bool
	// LinksFiles is set if results may link to files, and LinkHosts lists the hosts
	// that the profile allows for them. ResultsInParts is set if a result may be too
	// large for one reply.
	LinksFiles, ResultsInParts bool
	LinkHosts                  string
	// FileNames are the fixed names that a result's files can have, such as a batch's output.jsonl.
	FileNames []string
	// Records says what the vendor's own records of the account offer.
	Records Records
	// Example is a JSON object with the members of a valid request that costs little, or "".
	Example string
	// BaseURL is where calls go: the setting, or else the vendor's own address.
	BaseURL string
}

// RefusesCallback reports whether the vendor would refuse a callback under publicURL.
func (t Traits) RefusesCallback(publicURL string) bool {
	return t.CallbackNeedsHTTPS && strings.HasPrefix(strings.ToLower(publicURL), "http://")
}

// Rate is a limit on calls. The zero Rate is unlimited.
type Rate struct {
	Calls int
	Per   time.Duration
}

// Callback is how an upstream learns where to send webhooks about tasks.
type Callback uint8

// The kinds of callback.
const (
	NoCallback      Callback = iota // no webhook reports a task's outcome
	TaskCallback                    // each submit carries the task's own URL
	AccountCallback                 // the shared URL is set once, at the vendor
)

// Request is what a caller asks of an upstream.
type Request struct {
	Operation  string
	Input      json.RawMessage // a JSON object or array, or nil when only an id is tracked
	Params     map[string]string
	UpstreamID string
	// Track is set when the caller has sent the work itself.
	Track bool
}

// Spec is what Check makes of a valid request.
type Spec struct {
	Operation string
	// Kind names the model or type of task, where an upstream has several that behave differently.
	Kind        string
	VendorState json.RawMessage
	// Params are the request's and its operation's. Traits.Params has the rest.
	Params map[string]string
	// TakesFile is set if the task first waits for the caller to upload a file, of any size.
	TakesFile bool
	// Resource, if set, makes the task wait for earlier tasks with the same Resource.
	Resource string
	// GiveUpAfter is the operation's own limit, if it has one.
	GiveUpAfter time.Duration
	// StartsAt is when scheduled work is to run.
	StartsAt Time
	// Starts and Stops name the resource that the task switches on or off, such as "phone:12", which is billed
	// while it is on. A stop goes before other work, is sent despite an operator's pause or a lack of credit,
	// and never expires. Only a final verdict or Rejected ends a stop, so a refusal that leaves the resource
	// on must be Deferred.
	Starts, Stops string
	// Stop is the request that undoes a start.
	Stop *Request
	// KeylessInput is the input without the upstream's own idempotency key, if it had such a key.
	KeylessInput json.RawMessage
}

// Effect is all that the engine knows of what a step does.
type Effect uint8

// The effects.
const (
	// None says that no call can help, as with an unknown task that has no id.
	None Effect = iota
	// Read changes nothing: a poll, a fetch, or a check before or after a write. The upload of a stored file
	// counts as a Read too, since it is free and harmless.
	Read
	// Repeatable is a write that the upstream deduplicates, or that does no harm twice.
	Repeatable
	// Write is never sent again once it may have arrived.
	Write
	// Upload waits for the caller's file. It may be repeated.
	Upload
	// Cancel asks the upstream to stop. Plan returns it while a task's CancelDue,
	// if the upstream can cancel that task.
	Cancel
)

// Writes reports whether the step needs a SendClaim.
func (e Effect) Writes() bool { return e == Repeatable || e == Write }

// Step is one call to an upstream.
type Step struct {
	Name   string
	Effect Effect
	// Batch can be set on a Read of an accepted or unknown task. All due tasks with the same Batch then share
	// one call to Do. Their times are rounded up to a multiple of Every, so that they fall due together.
	Batch string
	Every time.Duration
	// Transfers is set on a Read that moves data of any size. It has no deadline, and must keep to the call's
	// Bounds instead.
	Transfers bool
}

// Call is a step about to be made.
type Call struct {
	Step Step
	// Tasks holds one task, or several if the step has a Batch.
	Tasks []*Task
	// Input is set for Repeatable, Write and Upload steps.
	Input json.RawMessage
	// CallbackURL is the task's own webhook URL, or empty if there is none.
	CallbackURL string
	// File is set for Upload steps.
	File *File
	// Budget waits for the upstream's rate limit. The first request of a Do is already counted; call Budget
	// before each further request, such as for a next page.
	Budget func(context.Context) error
	// Spill streams what is too large for memory to the blob store, and takes as
	// long as that needs. It returns the source's own error, or one that wraps ErrArchive.
	Spill  func(Opener) (Blob, error)
	Blobs  Blobs
	Bounds Bounds
	// Checkpoint commits a VendorState at once, and puts the task as it then is in Tasks. Call it
	// before a read that cannot be repeated, so that a later step can tell if the reply was lost.
	Checkpoint func(context.Context, json.RawMessage) error
	// WindowClosed is set once the task's result cannot be at the upstream any more.
	// Until then, a part of it that is missing is waited for.
	WindowClosed bool
	// GivingUp is set if the task expires unless this call ends it.
	GivingUp bool
	// KeepsFiles is set if linked files are downloaded.
	KeepsFiles bool
	// Staged is set for a step that Transfers, if an earlier one staged anything.
	Staged *Outcome
}

// File is a caller's upload, readable once.
type File struct {
	Body io.Reader
	// Size is -1 if it is not known.
	Size        int64
	ContentType string
}

// Webhook is a request to the webhook listener.
type Webhook struct {
	Header http.Header
	// Raw is the body as sent, and Body the same after any Content-Encoding.
	Raw, Body []byte
	// IsQuery is set if they are the query of a GET.
	IsQuery    bool
	ReceivedAt Time
	// HasToken is set if the URL carried a valid token. Without one, a signature
	// must prove that the webhook comes from this account.
	HasToken bool
}

// Addressee is the task and attempt that a webhook's URL names. It is zero for the shared URL.
type Addressee struct {
	ID        ID
	Resubmits uint8
}

// ErrUnauthenticated is wrapped, with the cause, by Upstream.Receive. Any other
// error from it asks the sender to try again.
var ErrUnauthenticated = errors.New("not authenticated")

// A callback token is CallbackPrefix and CallbackLength more letters and
// digits. The fixed form lets it be found and removed wherever it is echoed.
const (
	CallbackPrefix = "gwcb_"
	CallbackLength = 26 + 32
)

package task

import (
	"context"
	"iter"
	"time"
)

// Lister is an Upstream that can read the vendor's own records of an account's jobs, including the jobs that
// the gateway did not buy. Traits.Records says which of its methods can work. The others return
// errors.ErrUnsupported.
//
// A method that calls the vendor calls wait before every request, the first included, so that it obeys the
// upstream's rate. It gives each request the upstream's own timeout. If the vendor refuses or does not answer,
// the error is a *ReadError.
type Lister interface {
	// List yields the pages of a list, newest job first, and holds one page in memory. It ends after the page
	// that passes q.Since, at the end of the list, or with an error. Jobs can be listed late, and one that moves
	// between pages can be yielded twice. The absence of a job therefore proves nothing.
	List(ctx context.Context, q ListQuery, wait Wait) iter.Seq2[ListPage, error]
	// Inspect reads one job, of which only the ID need be set, and returns it with the evidence that a list
	// leaves out. It is also how a job that an account's webhook named (Observation.UpstreamID) leads to a tag.
	// It works for any upstream that can be polled. A job that the vendor does not know is a ReadError with
	// the verdict NotFound.
	Inspect(ctx context.Context, scope ListScope, job ListedJob, wait Wait) (ListedJob, error)
	// Expect says what a task's job looks like in the vendor's records. It makes no call to the vendor. The Call
	// needs Tasks (one), Input and Blobs, and the CallbackURL that a submit would have.
	Expect(context.Context, Call) (Expected, error)
	// ScopeOf names the list that has the task's job. It is pure and cheap.
	ScopeOf(*Task) ListScope
}

// Wait blocks until the upstream's rate allows one more request.
type Wait func(context.Context) error

// Records says what a vendor's own records offer. The zero value offers nothing.
type Records struct {
	// Lists is set if Lister.List works.
	Lists bool
	// Evidence is the best that the vendor offers. A task may have less: see Expected.
	Evidence Evidence
	// Reach is how far back the list goes. Zero means that no end is known.
	Reach time.Duration
	// Scoped is set if the vendor has no list of the whole account, only one for each ListScope.
	Scoped bool
	// EndedOnly is set if a job may be missing from the list until it has ended.
	EndedOnly bool
	// Balance is set if the Upstream is a BalanceReader that works.
	Balance bool
}

// Evidence is what can tie a job to a task. A greater value is better evidence.
type Evidence uint8

// The kinds of evidence.
const (
	// NoEvidence: nothing can be found out about a job without its id.
	NoEvidence Evidence = iota
	// ByHint: only the time, and perhaps a Kind, Size or Hint. These give candidates for a person, and no more.
	ByHint
	// ByContents: the list has the time and perhaps the Size. Once the job has ended, Inspect gives a Digest of
	// the ids of its requests. One of those has a suffix that no other task's has, so the Digest is as good as a Tag.
	ByContents
	// ByInput: a listed job has its Kind, and a Digest of its whole input.
	ByInput
	// ByInspectedTag: Inspect gives the Tag of a job that a list or an account's webhook named.
	ByInspectedTag
	// ByListedTag: a listed job has its Tag.
	ByListedTag
)

// ListScope selects one of several lists, where a vendor has one for each model (fal) or location (Vertex AI). It is
// a URL query of params, such as "model=fal-ai%2Fflux". The empty ListScope takes the upstream's own params.
type ListScope string

// ListQuery says which jobs to list.
type ListQuery struct {
	ListScope ListScope
	// Since is the oldest time of creation that matters, by the gateway's clock. List allows for the vendor's
	// clock, and may yield older jobs too.
	Since Time
}

// ListPage is one reply of a list. It may have no jobs.
type ListPage struct {
	Jobs []ListedJob
	// Clock is how the vendor's clock stood when it sent the page.
	Clock Clock
}

// Clock compares the vendor's clock with the gateway's, by the Date of a reply.
type Clock struct {
	// Known is false if the reply had no Date.
	Known bool
	// Ahead is the vendor's time less the gateway's. It may be wrong by Error in either direction.
	Ahead, Error time.Duration
}

// Local converts a time of the vendor's to the gateway's clock.
func (c Clock) Local(t Time) Time { return t.Add(-c.Ahead) }

// ListedJob is a job as the vendor's records show it. Whatever they do not show is zero.
type ListedJob struct {
	// ID is what a task has as its UpstreamID.
	ID string
	// CreatedAt is by the vendor's clock, and may be rounded down to a second.
	CreatedAt Time
	// Status is the vendor's own word. State is Pending, Running, Succeeded, Failed or Cancelled, as a poll
	// would conclude, or empty if the record does not tell.
	Status string
	State  State
	// Tag is set if a gateway bought the job and tagged it. It may be another gateway's, or another upstream's.
	Tag Tag
	Marks
	// Cost is the vendor's own figure.
	Cost *Amount
	// Partial is set if Inspect could add a Tag or a Digest, now or once the job has ended. Until then, the job
	// could be any task's that fits its other marks.
	Partial bool
	// Outside is set if the record has something that no submit of the gateway's gives a job, such as another
	// callback URL. It means nothing for a job with a Tag.
	Outside bool
}

// Marks are what a job and its task have in common. Two marks can be compared only if neither is zero: a job
// whose input the vendor has deleted has no Digest, and could be any task's.
type Marks struct {
	// Kind is the model or type of job. Compare it with Expected.Kind, and not with Task.Kind.
	Kind string
	// Digest stands for the whole input, whatever its spacing and order of members, or with ByContents for the
	// set of the requests' ids.
	Digest Digest
	// Size is the number of requests in a batch.
	Size int
	// Hint is a part of the input that the list shows, such as the URL to crawl.
	Hint string
}

// Digest is a SHA-256 hash. The zero Digest is unknown.
type Digest [32]byte

// Contradicts reports whether some mark that both have differs, so that they are not of the same job.
func (m Marks) Contradicts(other Marks) bool {
	return differ(m.Kind, other.Kind) || differ(m.Digest, other.Digest) || differ(m.Size, other.Size) || differ(m.Hint, other.Hint)
}

func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// Expected is what the vendor's records would show of a task's job.
type Expected struct {
	// Evidence is less than the upstream's if the submit had no room for a tag, as when the caller named a
	// Gemini batch itself. With a tag, it is ByInspectedTag or ByListedTag, and the tag is the task's Tag.
	Evidence Evidence
	// CallsBack is set if the vendor offers ByInput, and the job's record should also show the task's callback URL
	// as its Tag. Only the job with that Tag is then taken. An equal job without it stays a candidate, since no
	// such vendor promises to show the URL.
	CallsBack bool
	Marks
}

// ReadError is a read of the vendor's records that failed. Its Verdict is NotFound, NoAnswer, Oversized, or
// Deferred with a Cause and perhaps a RetryAfter. Its Detail holds no secret.
type ReadError struct{ Observation }

func (e *ReadError) Error() string { return e.Detail }

// BalanceReader is an Upstream that can read what is left of a prepaid account. See Records.Balance.
type BalanceReader interface {
	// Balance is in the unit of the vendor's own costs. It waits and fails as the methods of a Lister do.
	Balance(context.Context, Wait) (Amount, error)
}

// PowerLister is an Upstream whose tasks switch on resources that are billed while they are on.
type PowerLister interface {
	// SwitchedOn returns all of the account's resources that are on, whoever started them. It waits and fails as
	// the methods of a Lister do.
	SwitchedOn(context.Context, Wait) (PowerList, error)
}

// PowerList is what is switched on in an account.
type PowerList struct {
	// On names each resource as Spec.Starts does, such as "phone:12".
	On []string
	// NotChecked has a sentence for each kind of resource that could not be listed.
	NotChecked []string
}

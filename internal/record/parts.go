package record

import "github.com/gateway/gateway/internal/task"

type pollState struct {
	Webhook   bool      `json:"webhook,omitzero" cbor:"1,keyasint,omitzero"`
	Since     task.Time `json:"since,omitzero" cbor:"2,keyasint,omitzero"`
	LookedAt  task.Time `json:"looked_at,omitzero" cbor:"3,keyasint,omitzero"`
	NotBefore task.Time `json:"not_before,omitzero" cbor:"4,keyasint,omitzero"`
	Requested int       `json:"cues,omitzero" cbor:"5,keyasint,omitzero"`
	Done      int       `json:"served,omitzero" cbor:"6,keyasint,omitzero"`
	Prompted  bool      `json:"prompted,omitzero" cbor:"7,keyasint,omitzero"`
	Failures  int       `json:"failures,omitzero" cbor:"8,keyasint,omitzero"`
	NotFounds int       `json:"not_founds,omitzero" cbor:"9,keyasint,omitzero"`
	Cancels   int       `json:"cancels,omitzero" cbor:"10,keyasint,omitzero"`
	PollFirst bool      `json:"poll_first,omitzero" cbor:"11,keyasint,omitzero"`
	Refusals  int       `json:"refusals,omitzero" cbor:"12,keyasint,omitzero"`

	FinishedBy   task.Time `json:"finished_by,omitzero" cbor:"20,keyasint,omitzero"`
	EarlyFilesAt task.Time `json:"early_files_at,omitzero" cbor:"25,keyasint,omitzero"`
	EarlyRounds  int       `json:"early_rounds,omitzero" cbor:"24,keyasint,omitzero"`
}

func copyPollState(c copier, r *pollState, v *task.PollState) {
	same(c, &r.Webhook, &v.Webhook)
	c.time(&r.Since, &v.Since)
	c.time(&r.LookedAt, &v.LookedAt)
	c.time(&r.NotBefore, &v.NotBefore)
	same(c, &r.Requested, &v.Requested)
	same(c, &r.Done, &v.Done)
	same(c, &r.Prompted, &v.Prompted)
	same(c, &r.Failures, &v.Failures)
	same(c, &r.NotFounds, &v.NotFounds)
	same(c, &r.Cancels, &v.Cancels)
	same(c, &r.PollFirst, &v.PollFirst)
	same(c, &r.Refusals, &v.Refusals)
	c.time(&r.FinishedBy, &v.FinishedBy)
	c.time(&r.EarlyFilesAt, &v.EarlyFilesAt)
	same(c, &r.EarlyRounds, &v.EarlyRounds)
}

type work struct {
	Lane   task.Lane `json:"lane,omitzero" cbor:"1,keyasint,omitzero"`
	At     task.Time `json:"at,omitzero" cbor:"2,keyasint,omitzero"`
	Batch  string    `json:"batch,omitzero" cbor:"3,keyasint,omitzero"`
	Behind task.ID   `json:"behind,omitzero" cbor:"4,keyasint,omitzero"`
}

func copyWork(c copier, r *work, v *task.Work) {
	word(c, &r.Lane, &v.Lane)
	c.time(&r.At, &v.At)
	same(c, &r.Batch, &v.Batch)
	same(c, &r.Behind, &v.Behind)
}

type sendClaim struct {
	Owner    string    `json:"owner" cbor:"1,keyasint"`
	Deadline task.Time `json:"deadline" cbor:"2,keyasint"`
}

func copySendClaim(c copier, r *sendClaim, v *task.SendClaim) {
	same(c, &r.Owner, &v.Owner)
	c.time(&r.Deadline, &v.Deadline)
}

type failure struct {
	Code    string `json:"code" cbor:"1,keyasint"`
	Message string `json:"message" cbor:"2,keyasint"`
}

func copyFailure(c copier, r *failure, v *task.Failure) {
	same(c, (*task.Failure)(r), v)
}

type entry struct {
	At       task.Time     `json:"at" cbor:"1,keyasint"`
	Source   task.Source   `json:"source" cbor:"2,keyasint"`
	Seen     string        `json:"seen,omitzero" cbor:"3,keyasint,omitzero"`
	Decision task.Decision `json:"decision" cbor:"4,keyasint"`
	State    task.State    `json:"state" cbor:"5,keyasint"`
	Repeats  int           `json:"repeats,omitzero" cbor:"6,keyasint,omitzero"`
	By       string        `json:"by,omitzero" cbor:"7,keyasint,omitzero"`
}

func copyEntry(c copier, r *entry, v *task.Entry) {
	c.time(&r.At, &v.At)
	word(c, &r.Source, &v.Source)
	same(c, &r.Seen, &v.Seen)
	word(c, &r.Decision, &v.Decision)
	word(c, &r.State, &v.State)
	same(c, &r.Repeats, &v.Repeats)
	same(c, &r.By, &v.By)
}

type retryRule struct {
	Max     int      `json:"max,omitzero" cbor:"1,keyasint,omitzero"`
	Attempt int      `json:"attempt,omitzero" cbor:"2,keyasint,omitzero"`
	Codes   []string `json:"codes,omitempty" cbor:"3,keyasint,omitempty"`
}

func copyRetryRule(c copier, r *retryRule, v *task.RetryRule) {
	same(c, (*task.RetryRule)(r), v)
}

type storedFile struct {
	Source     string         `json:"source" cbor:"1,keyasint"`
	State      task.FileState `json:"state" cbor:"2,keyasint"`
	Blob       blob           `json:"blob,omitzero" cbor:"3,keyasint,omitzero"`
	Error      string         `json:"error,omitzero" cbor:"4,keyasint,omitzero"`
	GoneSince  task.Time      `json:"gone_since,omitzero" cbor:"5,keyasint,omitzero"`
	Name       string         `json:"name,omitzero" cbor:"9,keyasint,omitzero"`
	StatedSize int64          `json:"stated_size,omitzero" cbor:"10,keyasint,omitzero"`
	StatedType string         `json:"stated_type,omitzero" cbor:"11,keyasint,omitzero"`
	Page       blob           `json:"page,omitzero" cbor:"12,keyasint,omitzero"`
}

func copyStoredFile(c copier, r *storedFile, v *task.StoredFile) {
	same(c, &r.StatedType, &v.StatedType)
	same(c, &r.Name, &v.Name)
	same(c, &r.StatedSize, &v.StatedSize)
	same(c, &r.Source, &v.Source)
	same(c, &r.State, &v.State)
	copyBlob(c, &r.Blob, &v.Blob)
	copyBlob(c, &r.Page, &v.Page)
	same(c, &r.Error, &v.Error)
	c.time(&r.GoneSince, &v.GoneSince)
}

type blob struct {
	Key         string `json:"key" cbor:"1,keyasint"`
	Offset      int64  `json:"offset,omitzero" cbor:"5,keyasint,omitzero"`
	Size        int64  `json:"size" cbor:"2,keyasint"`
	SHA256      string `json:"sha256,omitzero" cbor:"3,keyasint,omitzero"`
	ContentType string `json:"content_type,omitzero" cbor:"4,keyasint,omitzero"`
}

func copyBlob(c copier, r *blob, v *task.Blob) {
	same(c, (*task.Blob)(r), v)
}

type proxied struct {
	Path      string            `json:"path" cbor:"1,keyasint"`
	Header    map[string]string `json:"header,omitempty" cbor:"2,keyasint,omitempty"`
	Callback  string            `json:"callback,omitzero" cbor:"3,keyasint,omitzero"`
	EchoName  string            `json:"echo_name,omitzero" cbor:"4,keyasint,omitzero"`
	EchoValue string            `json:"echo_value,omitzero" cbor:"5,keyasint,omitzero"`
	First     task.ID           `json:"first,omitzero" cbor:"6,keyasint,omitzero"`
	Origin    string            `json:"origin,omitzero" cbor:"20,keyasint,omitzero"`
	Requests  int               `json:"requests,omitzero" cbor:"21,keyasint,omitzero"`
}

func copyProxied(c copier, r *proxied, v *task.Proxied) {
	same(c, (*task.Proxied)(r), v)
}

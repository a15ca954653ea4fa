package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/task"
)

// Problem is an RFC 9457 problem document.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// ResumeCursor goes with CursorTrimmed.
	ResumeCursor string `json:"resume_cursor,omitzero"`
}

func (p *Problem) Error() string { return p.Detail }

// Code is the stable name of a kind of problem.
type Code string

// The codes.
const (
	MalformedJSON    Code = "malformed_json"
	UnknownField     Code = "unknown_field"
	InvalidRequest   Code = "invalid_request"
	UnknownUpstream  Code = "unknown_upstream"
	LabelNotKept     Code = "label_not_kept"
	BadCursor        Code = "bad_cursor"
	Unauthenticated  Code = "unauthenticated"
	Forbidden        Code = "forbidden"
	NotFound         Code = "not_found"
	NoResult         Code = "no_result"
	MethodNotAllowed Code = "method_not_allowed"
	TooSlow          Code = "too_slow"
	KeyConflict      Code = "key_conflict"
	WrongState       Code = "wrong_state"
	Mismatch         Code = "mismatch"
	GroupClosed      Code = "group_closed"
	CursorTrimmed    Code = "cursor_trimmed"
	Erased           Code = "erased"
	LengthRequired   Code = "length_required"
	TooLarge         Code = "too_large"
	BadRange         Code = "bad_range"
	Internal         Code = "internal"
	UpstreamFailed   Code = "upstream_failed"
	Unavailable      Code = "unavailable"
	StorageFull      Code = "storage_full"
	StorageUnsafe    Code = "storage_unsafe"
)

var statuses = map[Code]int{
	MalformedJSON:    http.StatusBadRequest,
	UnknownField:     http.StatusBadRequest,
	InvalidRequest:   http.StatusBadRequest,
	UnknownUpstream:  http.StatusBadRequest,
	LabelNotKept:     http.StatusBadRequest,
	BadCursor:        http.StatusBadRequest,
	Unauthenticated:  http.StatusUnauthorized,
	Forbidden:        http.StatusForbidden,
	NotFound:         http.StatusNotFound,
	NoResult:         http.StatusNotFound,
	MethodNotAllowed: http.StatusMethodNotAllowed,
	TooSlow:          http.StatusRequestTimeout,
	KeyConflict:      http.StatusConflict,
	WrongState:       http.StatusConflict,
	Mismatch:         http.StatusConflict,
	GroupClosed:      http.StatusConflict,
	CursorTrimmed:    http.StatusGone,
	Erased:           http.StatusGone,
	LengthRequired:   http.StatusLengthRequired,
	TooLarge:         http.StatusRequestEntityTooLarge,
	BadRange:         http.StatusRequestedRangeNotSatisfiable,
	Internal:         http.StatusInternalServerError,
	UpstreamFailed:   http.StatusBadGateway,
	Unavailable:      http.StatusServiceUnavailable,
	StorageFull:      http.StatusServiceUnavailable,
	StorageUnsafe:    http.StatusServiceUnavailable,
}

// Errorf returns a problem of this kind.
func (c Code) Errorf(format string, args ...any) *Problem {
	status := statuses[c]
	return &Problem{Title: http.StatusText(status), Status: status, Code: c, Detail: fmt.Sprintf(format, args...)}
}

// Matches reports whether err is, or wraps, a problem of this kind.
func (c Code) Matches(err error) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Code == c
}

// CheckNotErased returns the problem for a request for what an erased task no longer has.
func CheckNotErased(t *task.Task) error {
	if t.Erased() {
		return Erased.Errorf("task %s was erased at %s", t.ID, t.ErasedAt)
	}
	return nil
}

// NoSuchUpstream returns the problem for a name that is not among those configured.
func NoSuchUpstream(name string, configured []string) *Problem {
	if name == "" {
		return UnknownUpstream.Errorf("upstream is required: one of %s", strings.Join(configured, ", "))
	}
	return UnknownUpstream.Errorf("no upstream is named %.64q: want one of %s", name, strings.Join(configured, ", "))
}

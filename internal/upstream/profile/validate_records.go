package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/task"
)

// records checks the sections that describe the vendor's own records.
func (v *validator) records() {
	v.job()
	if tag := v.Submit.Tag; tag != nil {
		v.require(tag.Body != "", "submit.tag.body", "is required; name the member of the submit that can hold a text of the gateway's")
		v.require(tag.Limit >= 0, "submit.tag.limit", "cannot be negative")
		v.require(v.Job.Tag != nil, "submit.tag", "needs job.tag, to say where the vendor's record of a job shows it%s", v.dropHint("submit.tag"))
	}
	if b := v.Balance; b != nil {
		v.require(b.Path != "" && len(b.At) > 0, "balance", "needs a path, and `at` to say where the reply has the amount")
		v.vendorRoute("balance.path", b.Path)
	}
	if v.List != nil {
		v.list(v.List)
	}
}

func (v *validator) vendorRoute(key string, at vendorRoute, given ...string) {
	origin, path := at.split()
	v.route(key, path, given...)
	_, err := parseBase(origin)
	v.require(err == nil || origin == "", key, "%v", err)
}

func (v *validator) job() {
	j := &v.Job
	v.require((j.Input.At == nil) == (j.Input.Sent == nil), "job.input", "needs both `at`, its place in a record, and `sent`, its place in the submit")
	v.require((j.Hint.At == nil) == (j.Hint.Sent == nil), "job.hint", "needs both `at`, its place in a record, and `sent`, its place in the submit")
	v.require(j.Kind.At == nil || v.Kind != nil, "job.kind", "needs the profile's `kind`, to say where a request has it")
	v.require(j.States == nil || j.Status != nil, "job.states", "needs job.status, to say where an item has its status")
	for i, test := range j.Outside {
		v.require(len(test.Equals)+len(test.Has) > 0, fmt.Sprintf("job.outside.%d", i), "needs a condition: equals or has")
	}
	for _, state := range slices.Sorted(maps.Keys(j.States)) {
		known := []task.State{task.Pending, task.Running, task.Succeeded, task.Failed, task.Cancelled}
		v.require(slices.Contains(known, state), "job.states."+string(state), "use pending, running, succeeded, failed or cancelled")
	}
}

func (v *validator) list(l *listCall) {
	times := []string{sinceName, untilName}
	v.require(l.Path != "", "list.path", "is required; write one such as /v1/jobs?limit=100")
	v.vendorRoute("list.path", l.Path, times...)
	v.members("list.body", l.Body, times...)
	for _, m := range slices.Sorted(maps.Keys(l.Body)) {
		v.require(l.Encoding != asArray || m[0] >= '0' && m[0] <= '9', "list.encoding", "the body is an array, so write %s as 0.%[1]s", m)
	}
	v.require(l.TimeFormat == "" || l.TimeFormat == "unix" || strings.Contains(l.TimeFormat, "2006"),
		"list.time_format", "write unix, or the time 2006-01-02 15:04:05 -07:00 as the vendor would")
	v.paging("list.pages", &l.Pages)
	v.require(exactlyOne(l.Pages.Next != nil, l.Pages.Offset != "", l.Pages.Page != "") && !l.Pages.Drain,
		"list.pages", "set exactly one of next, offset and page")
	for _, at := range slices.Sorted(maps.Keys(l.Only)) {
		err := at.UnmarshalText([]byte(at))
		v.require(err == nil, "list.only."+string(at), "%v", err)
		v.names("list.only."+string(at), namesIn(l.Only[at]), nil)
	}
	v.require(l.OK == nil || len(l.OK.Equals)+len(l.OK.Has) > 0, "list.ok", "needs a condition: equals or has")
	v.require(!l.ByEnd || slices.Contains(l.names(), sinceName), "list.by_end", "needs {since} in the call, or every search would read the whole list")
	v.require(v.Job.Created != nil, "list", "needs job.created, to say where an item has its time of creation")
}

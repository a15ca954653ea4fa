package profile

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/yamlfile"
)

// listCall is the call that lists an account's jobs, newest first.
type listCall struct {
	// Path and Body may have {since} and {until}, besides params. With a Body, the call is a POST.
	Path     vendorRoute    `yaml:"path"`
	Body     map[member]any `yaml:"body"`
	Encoding bodyEncoding   `yaml:"encoding"`
	// TimeFormat is unix, or a layout of Go's. The default is RFC 3339.
	TimeFormat string `yaml:"time_format"`
	Pages      pages  `yaml:"pages"`
	// OK recognises a good reply, at a vendor whose errors come with HTTP 200.
	OK *lineTest `yaml:"ok"`
	// Only keeps the items that contain a text at a place, where the list also has other params' jobs.
	Only map[source]string `yaml:"only"`
	// ByID is the query parameter that narrows the list to one job.
	ByID  string            `yaml:"by_id"`
	Reach yamlfile.Duration `yaml:"reach"`
	// ByEnd is set if the jobs are ordered by their end, so that only {since} can cut the list short.
	ByEnd bool `yaml:"by_end"`
	// LacksTag is set if only a poll shows a job's tag.
	LacksTag bool `yaml:"lacks_tag"`
}

const sinceName, untilName = "since", "until"

// names returns the placeholders of the call.
func (l *listCall) names() []string {
	_, path := l.Path.split()
	names := path.names()
	for _, value := range l.Body {
		names = append(names, namesIn(value)...)
	}
	for _, text := range l.Only {
		names = append(names, namesIn(text)...)
	}
	return names
}

func isTimeName(name string) bool { return name == sinceName || name == untilName }

func (l *listCall) formatTime(t task.Time) string {
	switch l.TimeFormat {
	case "":
		return t.Std().Format(time.RFC3339)
	case "unix":
		return strconv.FormatInt(t.Std().Unix(), 10)
	default:
		return t.Std().Format(l.TimeFormat)
	}
}

// listPosition is how far a list has been read.
type listPosition struct {
	pages, items int
	// next is the next page's URL or cursor.
	next string
	last bool
	// identity tells the page from the others: it is its next, or the id of its first job.
	identity string
}

// listReader builds the requests for one scope's list and reads their replies. It makes no call.
type listReader struct {
	*binding
	// param returns the scope's value of a param.
	param func(name string) string
}

// request asks for the page after the position. The times are by the vendor's clock.
func (l listReader) request(at listPosition, since, until task.Time) *request {
	spec := l.List
	value := func(name string) string {
		switch part := l.Params[name].InList; {
		case name == sinceName:
			return spec.formatTime(since)
		case name == untilName:
			return spec.formatTime(until)
		case part.Regexp != nil:
			return part.FindString(l.param(name))
		default:
			return l.param(name)
		}
	}
	r := l.urls.recordsRequest(spec.Path, value)
	if spec.Body != nil {
		r.method, r.encoding = http.MethodPost, spec.Encoding
		r.setBody(spec.Body, value)
	}
	if !spec.Pages.addPosition(r, at.pages, at.items, at.next) {
		r.url = at.next
	}
	return r
}

// read returns the jobs of a page, and the position after it.
func (l listReader) read(msg *message, at listPosition) (jobs []task.ListedJob, _ listPosition, err error) {
	spec := &l.List.Pages
	items, err := l.items(msg)
	if err != nil {
		return nil, at, fmt.Errorf("page %d %w", at.pages+1, err)
	}
	count, firstID := 0, ""
	for _, item := range itemsOf(items) {
		record := lineOf([]byte(item.Raw))
		job := l.listed(record)
		if count++; job.ID == "" {
			return nil, at, fmt.Errorf("item %d has no id at %v", at.items+count, l.idPlaces())
		} else if count == 1 {
			firstID = job.ID
		}
		if l.inScope(record) {
			jobs = append(jobs, job)
		}
	}
	next, more := nextOf(msg, spec.Next), msg.text(spec.More...)
	at = listPosition{pages: at.pages + 1, items: at.items + count, next: next, identity: next, last: next == ""}
	if spec.Offset != "" || spec.Page != "" {
		total, hasTotal := totalOf(msg.text(spec.Total...))
		at.identity, at.last = firstID, count == 0 || hasTotal && at.items >= total
	}
	switch {
	case at.last && more == "true":
		err = fmt.Errorf("page %d says that there are more, and not where", at.pages)
	case at.last || more == "false":
		at.last = true
	case spec.Next != nil && spec.Cursor == "":
		at.next, err = l.nextURL(msg.url, next)
	}
	return jobs, at, err
}

// items returns a page's list. A reply without one may be an error, which must not pass for an empty account.
func (l listReader) items(msg *message) ([]byte, error) {
	spec := l.List
	items := bytes.TrimSpace(msg.part(spec.Pages.Items))
	switch {
	case spec.OK != nil && !spec.OK.holds(msg):
		return nil, errors.New("is an error: " + l.readers[pollStep].describe(msg))
	case msg.json != "" && bytes.HasPrefix(items, []byte("[")):
		return items, nil
	// Protobuf's JSON leaves out an empty list.
	case len(items) == 0 && (spec.OK != nil || emptyObject.Match(msg.body) || nextOf(msg, spec.Pages.Next) != ""):
		return []byte("[]"), nil
	default:
		return nil, fmt.Errorf("has no list at %v", spec.Pages.Items)
	}
}

func (l listReader) idPlaces() sources {
	if l.Job.ID != nil {
		return l.Job.ID
	}
	return l.readers[pollStep].ID
}

func (l listReader) listed(record *message) task.ListedJob {
	job := l.Job.complete(task.ListedJob{ID: usableID(record.text(l.idPlaces()...))}, record)
	if l.Job.Status != nil {
		job.Status = upstream.Clip(record.text(l.Job.Status...), maxWord)
		job.State = l.Job.stateOf(job.Status)
	} else if status, state := l.stateIn(record); status != "" {
		job.Status, job.State = status, state
	}
	job.Partial = l.List.LacksTag && l.showsTag() || l.tagsIDs()
	return job
}

func (l listReader) inScope(record *message) bool {
	for at, template := range l.List.Only {
		text, _ := fillValue(template, l.param) // List has checked the params.
		if !strings.Contains(record.text(at), text.(string)) {
			return false
		}
	}
	return true
}

// nextURL holds the link to the next page to the hosts that may have the key.
func (l listReader) nextURL(from *url.URL, link string) (string, error) {
	if u, err := absolute(from, link); err == nil && upstream.SameOrigin(u, from) && !l.urls.trusts(u) {
		return u.String(), nil // The profile itself puts the list on this host.
	}
	address, err := l.urls.resolve(recordsStep, from, link)
	if err != nil {
		return "", fmt.Errorf("the link to the next page: %w", err)
	}
	return address, nil
}

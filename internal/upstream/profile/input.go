package profile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream/jsondoc"
)

// soleOperation is the operation's name if a profile lists no operations.
const soleOperation = "task"

// member is the path of a member of the submit's body.
type member string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *member) UnmarshalText(text []byte) error {
	*m = member(text)
	return checkPath(string(text))
}

// in returns the member's value. One that is missing has the type Null.
func (m member) in(input []byte) gjson.Result {
	if m == "" {
		return gjson.Result{}
	}
	return gjson.GetBytes(input, string(m))
}

// of is in for an object that has been parsed.
func (m member) of(object gjson.Result) gjson.Result {
	if m == "" {
		return gjson.Result{}
	}
	return object.Get(string(m))
}

// blockedBy returns a parent of m that the input has as a single value.
func (m member) blockedBy(input []byte) (member, bool) {
	for i := range len(m) {
		if m[i] == '.' && m[i-1] != '\\' {
			if value := m[:i].in(input); value.Type != gjson.Null && value.Type != gjson.JSON {
				return m[:i], true
			}
		}
	}
	return "", false
}

// with adds a member unless the body has it, and leaves all other bytes alone.
func with(body []byte, m member, value any) ([]byte, error) {
	if m == "" || m.in(body).Type != gjson.Null {
		return body, nil
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, errors.New("cannot be written as JSON; quote its keys and numbers")
	}
	return sjson.SetRawBytes(body, string(m), encoded)
}

// checker validates requests before anything is stored.
type checker struct{ *binding }

// Check implements task.Upstream.
func (ch checker) Check(r task.Request) (task.Spec, error) {
	op, err := ch.operation(r.Operation)
	if err != nil {
		return task.Spec{}, err
	}
	if err := ch.checkParams(r.Params); err != nil {
		return task.Spec{}, err
	}
	state := vendorState{Params: r.Params}
	if len(op.Params) > 0 {
		state.Params = maps.Clone(op.Params)
		maps.Copy(state.Params, r.Params)
	}
	body := ch.asBody(r.Input)
	if r.Track || r.UpstreamID != "" {
		err = ch.checkTracked(r, state)
	} else if state.Key, err = ch.checkSubmit(body, state); err == nil {
		state.FileName, state.Keyed = ch.Upload.fileName(body), ch.Submit.Idempotency.appliesTo(ch.urls.values(submitStep, "", state))
		// Another task may send the caller's own idempotency key again, and must then send the same body.
		idem := ch.Submit.Idempotency
		state.Tagged = (ch.Submit.Tag.fits(body) || ch.tagsIDs()) && (idem == nil || !idem.Body.in(body).Exists())
	}
	if err != nil {
		return task.Spec{}, err
	}
	if state.Repeated, err = ch.Poll.Repeat.from(body); err != nil {
		return task.Spec{}, err
	}
	spec := task.Spec{Operation: op.Name, Params: state.Params, VendorState: state.changedFrom(nil), TakesFile: state.FileName != ""}
	spec.Kind = ch.Kind.of(r.Input, ch.urls.values(submitStep, "", state))
	if idem := ch.Submit.Idempotency; idem != nil && idem.Body.in(body).Exists() {
		spec.KeylessInput, err = sjson.DeleteBytes(body, string(idem.Body))
	}
	return spec, err
}

func (ch checker) operation(name string) (operation, error) {
	if len(ch.Operations) == 0 {
		if name != "" && name != soleOperation {
			return operation{}, fmt.Errorf("operation %q is not known; this upstream has only one, so leave it out", name)
		}
		return operation{Name: soleOperation}, nil
	}
	var names []string
	for _, op := range ch.Operations {
		if name == "" || name == op.Name {
			return op, nil
		}
		names = append(names, op.Name)
	}
	return operation{}, fmt.Errorf("operation %q is not known; use one of %s", name, strings.Join(names, ", "))
}

// takesArray reports whether the submit's body is an array of one task.
func (f *format) takesArray() bool {
	return f.Submit.Call.Encoding == asArray || f.Webhook != nil && strings.HasPrefix(string(f.Webhook.Callback.Body), "0.")
}

// asBody puts an input into an array, if the vendor wants one and the caller has not.
func (f *format) asBody(input []byte) []byte {
	if f.takesArray() && len(input) > 0 && input[0] == '{' {
		return slices.Concat([]byte("["), input, []byte("]"))
	}
	return input
}

func (ch checker) checkTracked(r task.Request, state vendorState) error {
	if r.UpstreamID == "" {
		return errors.New("upstream_id is required to track a task")
	}
	if !ch.polls() {
		return nil
	}
	if ch.idIsURL() && !strings.HasPrefix(r.UpstreamID, "/") && !strings.Contains(r.UpstreamID, "://") {
		return errors.New("upstream_id must be the URL to poll, as the upstream gave it")
	}
	if _, err := ch.urls.address(pollStep, r.UpstreamID, state); err != nil {
		return fmt.Errorf("upstream_id cannot be polled: %w", err)
	}
	return nil
}

var errNoObject = errors.New("input must be a JSON object")

// checkSubmit returns the caller's own idempotency key, if a look-up may need it.
func (ch checker) checkSubmit(input []byte, state vendorState) (key string, err error) {
	if !jsondoc.Valid(input) {
		return "", errNoObject
	}
	object := gjson.ParseBytes(input)
	if ch.takesArray() {
		if object = object.Get("0"); gjson.GetBytes(input, "1").Exists() {
			return "", errors.New("input holds several tasks; submit each as a task of its own, or only the first would be followed")
		}
	}
	if !object.IsObject() {
		return "", errNoObject
	}
	if _, err := ch.urls.address(submitStep, "", state); err != nil {
		return "", err
	}
	// A task that could be sent and never polled must not be sent.
	if len(ch.Poll.Call.Path) > 0 {
		if err := ch.urls.newRequest(pollStep, "id", state).err; err != nil {
			return "", err
		}
	}
	set, _, err := ch.Submit.additions(ch.urls.values(submitStep, "", state))
	if err := cmp.Or(err, ch.checkMembers(input), checkSet(input, set)); err != nil {
		return "", err
	}
	idem := ch.Submit.Idempotency
	if idem == nil {
		return "", nil
	}
	own := idem.Body.in(input)
	if own.Type != gjson.Null && (own.Type != gjson.String || own.Str == "") {
		return "", fmt.Errorf("input.%s must be a string that is not empty; leave it out, and the gateway sets one", idem.Body)
	}
	if idem.Lookup == "" {
		return "", nil
	}
	return own.Str, nil
}

func (ch checker) checkMembers(input []byte) error {
	if ch.Webhook != nil {
		to := ch.Webhook.Callback
		for _, m := range []member{to.Body, to.EchoName, to.EchoValue} {
			if parent, blocked := m.blockedBy(input); blocked {
				m = parent
			}
			if m.in(input).Type != gjson.Null {
				return fmt.Errorf("input.%s is set by the gateway, which receives the webhook; remove it", m)
			}
		}
	}
	return nil
}

func checkSet(input []byte, set map[member]any) error {
	for _, m := range slices.Sorted(maps.Keys(set)) {
		want, _ := json.Marshal(set[m]) // validate has tried it
		if got := m.in(input); got.Type != gjson.Null && !reflect.DeepEqual(got.Value(), gjson.ParseBytes(want).Value()) {
			return fmt.Errorf("input.%s must be %s for this upstream; remove it", m, want)
		}
	}
	return nil
}

// maxKind is in bytes. A kind is stored with every task.
const maxKind = 128

// kindSpec lists where a request names its model or type of task: `params.NAME`, or a
// member of the input. The first that has a value counts.
type kindSpec []string

func (k kindSpec) of(input []byte, param func(name string) string) string {
	kind := k.whole(input, param)
	// A copy, since the value shares its memory with the whole input.
	return strings.Clone(strings.ToValidUTF8(kind[:min(len(kind), maxKind)], ""))
}

func (k kindSpec) whole(input []byte, param func(name string) string) (kind string) {
	for _, place := range k {
		if name, ok := strings.CutPrefix(place, "params."); ok {
			kind = cmp.Or(kind, param(name))
		} else if kind == "" {
			kind = gjson.GetBytes(input, place).Str
		}
	}
	return kind
}

func (ch checker) checkParams(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		p, declared := ch.Params[name]
		if !declared || reserved(name) {
			known := strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(ch.Params)), reserved), ", ")
			return fmt.Errorf("params: %q is not a parameter of this profile, which takes %s", name, cmp.Or(known, "none"))
		}
		if values[name] == "" {
			return fmt.Errorf("params: %s is empty; give it a value, or leave it out", name)
		}
		if err := p.check(values[name]); err != nil {
			return fmt.Errorf("params: %s %w", name, err)
		}
	}
	return nil
}

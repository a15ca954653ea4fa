package profile

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/yamlfile"
)

//go:embed builtin/*.yaml
var builtins embed.FS

// maxExtends ends a circle of profiles that extend each other.
const maxExtends = 8

// Profile is a valid profile, with those that it extends merged in.
type Profile struct {
	format
	name string
	text []byte
}

// Builtins returns the names of the built-in profiles.
func Builtins() []string {
	entries, _ := builtins.ReadDir("builtin") // embedded, so it cannot fail
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Load reads a built-in profile, or a file.
func Load(nameOrPath string) (*Profile, error) { return load(nameOrPath, 0) }

// Summary says in a line which API the profile is for.
func (p *Profile) Summary() string { return p.Description }

// Text returns the profile as it was written.
func (p *Profile) Text() []byte { return p.text }

func load(name string, depth int) (*Profile, error) {
	text, err := read(name)
	if err != nil {
		return nil, fmt.Errorf("profile: %w", err)
	}
	return parse(name, text, depth)
}

func read(name string) ([]byte, error) {
	if slices.Contains(Builtins(), name) {
		return builtins.ReadFile("builtin/" + name + ".yaml")
	}
	text, err := os.ReadFile(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if _, err := os.Stat(name + ".yaml"); err == nil {
		return nil, fmt.Errorf("%q is neither built in nor a file; did you mean %q?", name, name+".yaml")
	}
	if guess, ok := yamlfile.Closest(filepath.Base(name), Builtins()); ok {
		return nil, fmt.Errorf("%q is neither built in nor a file; did you mean %q?", name, guess)
	}
	return nil, fmt.Errorf("%q is neither built in nor a file; use the path of a profile, or one of %s",
		name, strings.Join(Builtins(), ", "))
}

func parse(name string, text []byte, depth int) (*Profile, error) {
	p := &Profile{name: name, text: text}
	file, err := yamlfile.Decode(name, text, &p.format)
	if err != nil {
		return nil, err
	}
	inherited := map[string][]rule{}
	if p.Extends != "" {
		if p.format, err = p.parent(file, depth); err != nil {
			return nil, err
		}
		for section, r := range p.readings() {
			inherited[section], r.Rules = r.Rules, nil
		}
		if file.Has("example") {
			p.Example = nil // half of one request and half of another is neither
		}
		// Decoding over the parent merges sections key by key, and replaces lists.
		if _, err := yamlfile.Decode(name, text, &p.format); err != nil {
			return nil, err
		}
		p.dropForeignCalls(file)
	} else if p.Without != nil {
		return nil, file.Errorf("without", "there is nothing to remove; add extends, or delete this")
	}
	for section, r := range p.readings() {
		for i := range r.Rules {
			r.Rules[i].origin = fmt.Sprintf("%s:%d", name, file.Line(rulePath(section, i)))
		}
		r.Rules = append(r.Rules, inherited[section]...)
	}
	if err := validate(&p.format, file); err != nil {
		return nil, err
	}
	return p, nil
}

// dropForeignCalls removes the inherited calls to other hosts from a profile that has a base_url of its own,
// since the key may now be another service's.
func (f *format) dropForeignCalls(file *yamlfile.File) {
	isForeign := func(key string, at vendorRoute) bool {
		origin, _ := at.split()
		return origin != "" && file.Has("base_url") && !file.Has(key)
	}
	if isForeign("probe", f.Probe) {
		f.Probe = ""
	}
	if f.List != nil && isForeign("list.path", f.List.Path) {
		f.List = nil
	}
	if f.Balance != nil && isForeign("balance.path", f.Balance.Path) {
		f.Balance = nil
	}
}

// dropTag also forgets where a job shows the tag, or the callback URL would be expected in that place.
func (f *format) dropTag() {
	if f.Submit.Tag != nil {
		f.Submit.Tag, f.Job.Tag = nil, nil
	}
}

func rulePath(section string, i int) string {
	return strings.TrimPrefix(fmt.Sprintf("%s.rules.%d", section, i), ".")
}

// parent returns the profile that p extends, less the parts that p does without.
func (p *Profile) parent(file *yamlfile.File, depth int) (format, error) {
	if depth == maxExtends {
		return format{}, file.Errorf("extends", "the profiles extend each other in a circle; break it")
	}
	name := p.Extends
	if !slices.Contains(Builtins(), name) && !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(p.name), name)
	}
	text, err := read(name)
	if err != nil {
		return format{}, file.Errorf("extends", "%w", err)
	}
	parent, err := parse(name, text, depth+1)
	if err != nil {
		return format{}, err
	}
	for i, part := range p.Without {
		if removals[part] == nil {
			return format{}, file.Errorf(fmt.Sprintf("without.%d", i), "%q cannot be removed; use %s",
				part, strings.Join(slices.Sorted(maps.Keys(removals)), ", "))
		}
		removals[part](&parent.format)
	}
	return parent.format, nil
}

// removals has, for each part that `without` can name, the function that takes it out.
var removals = map[string]func(*format){
	"auth":               func(f *format) { f.Auth = nil },
	"headers":            func(f *format) { f.Headers = nil },
	"rules":              func(f *format) { f.Shared.Rules = nil },
	"submit":             func(f *format) { f.dropTag(); f.Submit = submitCall{} },
	"submit.idempotency": func(f *format) { f.Submit.Idempotency = nil },
	"submit.tag":         (*format).dropTag,
	"list":               func(f *format) { f.List = nil },
	"job":                func(f *format) { f.Job = jobSpec{} },
	"balance":            func(f *format) { f.Balance = nil },
	"upload":             func(f *format) { f.Upload = nil },
	"operations":         func(f *format) { f.Operations = nil },
	"example":            func(f *format) { f.Example = nil },
	"poll":               func(f *format) { f.Poll = pollCall{} },
	"result":             func(f *format) { f.Result = nil },
	"cancel":             func(f *format) { f.Cancel = nil },
	"webhook":            func(f *format) { f.Webhook = nil },
	"webhook.callback":   func(f *format) { cmp.Or(f.Webhook, &webhookSpec{}).Callback = callback{} },
	"webhook.signature":  func(f *format) { cmp.Or(f.Webhook, &webhookSpec{}).Signature = nil },
	"links":              func(f *format) { f.Links = nil },
	"batch":              func(f *format) { f.Batch = nil },
	"batch.tag":          func(f *format) { cmp.Or(f.Batch, &batchSpec{}).Tag = nil },
	"probe":              func(f *format) { f.Probe = "" },
	"proxy":              func(f *format) { f.Proxy = nil },
}

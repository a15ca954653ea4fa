package profile

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"

	"github.com/gateway/gateway/internal/upstream"
)

// address returns the URL of a step: the vendor's own for the task if it gave
// one, else the first of the profile's paths that can be filled.
func (v *vendor) address(step, id string, m memo) (string, error) {
	if given := m.URLs[step]; given != "" {
		return v.resolve(step, v.base, given)
	}
	if v.idIsURL() && len(v.steps[step].Path) == 0 && step != resultStep {
		return v.resolve(step, v.base, id)
	}
	err := fmt.Errorf("the upstream gave no %s URL", step)
	for _, r := range v.steps[step].Path {
		var address string
		if address, err = v.fill(r, id, m); err == nil {
			return address, nil
		}
	}
	return "", err
}

func (v *vendor) fill(r route, id string, m memo) (string, error) {
	path, err := r.fill(v.Params, func(name string) string {
		switch {
		case name == "id":
			return id
		case name == "key":
			return m.Key
		case name == "result_id" && m.Ending != nil:
			return m.Ending.ResultID
		default:
			return cmp.Or(m.Params[name], v.account.Params[name], v.Params[name].Default)
		}
	})
	return v.base.String() + path, err
}

// resolve makes a URL from a reply absolute, and holds it to the upstream's hosts.
func (v *vendor) resolve(step string, from *url.URL, reference string) (string, error) {
	u, err := from.Parse(reference)
	switch {
	case err != nil || reference == "" || u.User != nil || len(reference) > 8*maxID:
		return "", errors.New("not a usable URL")
	case v.trusts(u), step == resultStep && v.Result != nil && v.Result.Hosts.allow(u):
		u.Fragment = ""
		return u.String(), nil
	default:
		return "", fmt.Errorf("%s is not among the profile's hosts", clip(u.Scheme+"://"+u.Host, maxWord))
	}
}

// trusts reports whether the credentials may be sent to u.
func (v *vendor) trusts(u *url.URL) bool { return upstream.SameOrigin(u, v.base) || v.Hosts.allow(u) }

// strayURL says what is wrong with a poll URL, if there is one.
func (v *vendor) strayURL(from *url.URL, reference string) string {
	if _, err := v.resolve(pollStep, from, reference); err != nil && reference != "" {
		return "poll URL: " + err.Error()
	}
	return ""
}

func (v *vendor) idIsURL() bool { return len(v.readers[submitStep].ID) == 0 }

// idFromURL names a task that has only a poll URL. Ids are shown and logged, so
// the query, which may hold a credential, gives way to its digest.
func (v *vendor) idFromURL(from *url.URL, reference string) string {
	address, err := v.resolve(pollStep, from, reference)
	if err != nil {
		return ""
	}
	u, _ := url.Parse(address) // resolve has printed it
	if u.RawQuery != "" {
		digest := sha256.Sum256([]byte(u.RawQuery))
		u.RawQuery, u.Fragment = "", fmt.Sprintf("%x", digest[:8])
	}
	return usableID(u.String())
}

// noteURL keeps a follow-up URL, unless the profile would come to the same one.
func (v *vendor) noteURL(step string, from *url.URL, reference, id string, m *memo) error {
	if reference == "" || v.steps[step] == nil {
		return nil
	}
	address, err := v.resolve(step, from, reference)
	if err != nil {
		return fmt.Errorf("%s URL: %w", step, err)
	}
	if known, _ := v.address(step, id, *m); known != address {
		if m.URLs == nil {
			m.URLs = map[string]string{}
		}
		m.URLs[step] = address
	}
	return nil
}

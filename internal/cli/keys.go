package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/api"
)

// digest stands for a key or a request, so that a million of them take little memory.
type digest [12]byte

func newDigest(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// scoped is the digest of a key in the upstream within which it is unique.
func scoped(upstream, key string) digest { return newDigest(fmt.Appendf(nil, "%q%s", upstream, key)) }

// purchase is what the request would buy, however its JSON is spaced or ordered.
// Derived keys depend on it: a change here has every file bought again.
func purchase(r api.TaskRequest) []byte {
	var input any
	decoder := json.NewDecoder(bytes.NewReader(r.Input))
	decoder.UseNumber()
	_ = decoder.Decode(&input) // valid JSON, or nothing
	text, _ := json.Marshal([]any{r.Operation, input, orNil(r.Params), r.UpstreamID, r.Track || r.UpstreamID != ""})
	return text
}

func orNil(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}

// keyring gives the entries of a file their keys. The gateway sees a batch at a time, so
// what ties batches together is checked here.
type keyring struct {
	// runSuffix makes the keys those of one run, so that its tasks are new, and a chain's
	// steps follow each other and not those of an earlier run.
	runSuffix string
	// daily is set if the run is named by the date.
	daily bool
	// uploadDigest is that of --file, which is part of what is bought.
	uploadDigest []byte
	// alike counts the entries that share a derived key's stem.
	alike map[digest]int32
	// written has the first use of each key that the user wrote.
	written map[digest]keyUse
}

type keyUse struct {
	purchase digest
	line     int32
}

func newKeyring() keyring { return keyring{alike: map[digest]int32{}, written: map[digest]keyUse{}} }

// assign takes the entries in order.
func (k *keyring) assign(e *entry) error {
	r := &e.Request
	if strings.Contains(r.Key, dateMark) || strings.Contains(r.Group, dateMark) {
		return errors.New("{date} stands for today only in --run and --group, so this task would be the same each day")
	}
	derived, tracked := r.Key == "", r.UpstreamID != ""
	if !tracked {
		if k.daily && gjson.GetBytes(r.Input, "idempotencyKey").Exists() {
			return errors.New("with the input's own idempotencyKey, the upstream would repeat an earlier day's answer: remove it, and the gateway sends one")
		}
		if derived {
			r.Key = k.derive(*r)
		}
		r.Key += k.runSuffix
	}
	if r.After != "" {
		if k.has(r.Upstream, r.After+k.runSuffix) {
			r.After += k.runSuffix
		}
		e.Follows = k.has(r.Upstream, r.After) && !r.Track && !tracked
	}
	if derived {
		return nil
	}
	key, use := scoped(r.Upstream, r.Key), keyUse{newDigest(purchase(*r)), int32(e.At.Number)}
	if first, taken := k.written[key]; !taken {
		k.written[key] = use
	} else if first.purchase != use.purchase {
		return fmt.Errorf("key %q is that of another request, at %s", r.Key, place{e.At.Unit, int(first.line)})
	}
	return nil
}

func (k *keyring) has(upstream, key string) bool {
	_, ok := k.written[scoped(upstream, key)]
	return ok
}

// derive returns a key that the request will get again in any run, wherever in the file it
// has moved. Requests that are alike are numbered.
func (k *keyring) derive(r api.TaskRequest) string {
	content, _ := json.Marshal([]any{purchase(r), orNil(r.Labels), r.After, r.Always, k.uploadDigest})
	stem := fmt.Sprintf("auto-%x", newDigest(content))
	counter := scoped(r.Upstream, stem)
	k.alike[counter]++
	return fmt.Sprint(stem, "-", k.alike[counter])
}

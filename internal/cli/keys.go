package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// scopedKey is a key in the upstream within which it is unique.
type scopedKey struct{ upstream, key string }

// purchase is what the entry would buy, however its JSON is spaced or ordered.
// Derived keys depend on it: a change here has every file bought again.
func (e entry) purchase() []byte {
	var input any
	decoder := json.NewDecoder(bytes.NewReader(e.Input))
	decoder.UseNumber()
	_ = decoder.Decode(&input) // valid JSON, or nothing
	text, _ := json.Marshal([]any{e.Operation, input, orNil(e.Params), e.UpstreamID, e.Track || e.UpstreamID != ""})
	return text
}

func orNil(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}

// deriveKeys gives each entry without a key one that it will get again in any
// run, wherever in the file it has moved. Entries that are alike are numbered.
// An upload's digest is part of the content.
func deriveKeys(entries []entry, uploadDigest []byte) {
	occurrences := map[scopedKey]int{}
	for i, e := range entries {
		if e.Key != "" || e.UpstreamID != "" {
			continue
		}
		content, _ := json.Marshal([]any{e.purchase(), orNil(e.Labels), e.After, e.Always, uploadDigest})
		digest := sha256.Sum256(content)
		stem := scopedKey{e.Upstream, fmt.Sprintf("auto-%x", digest[:12])}
		occurrences[stem]++
		entries[i].Key = fmt.Sprint(stem.key, "-", occurrences[stem])
	}
}

// nameRun makes the keys those of one run, so that its tasks are new, and a
// chain's steps follow each other and not those of an earlier run.
func nameRun(entries []entry, run string) {
	renamed := map[scopedKey]bool{}
	for i := range entries {
		e := &entries[i]
		if renamed[scopedKey{e.Upstream, e.After}] {
			e.After += "@" + run
		}
		if e.UpstreamID == "" {
			renamed[scopedKey{e.Upstream, e.Key}] = true
			e.Key += "@" + run
		}
	}
}

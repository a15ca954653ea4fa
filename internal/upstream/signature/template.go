package signature

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// template is the recipe for the signed bytes.
type template []part

type part struct {
	kind partKind
	text string // a literal, or the name of a header
}

type partKind uint8

const (
	literalPart partKind = iota
	headerPart
	timestampPart
	bodyPart
	bodyHashPart
)

var placeholders = map[string]partKind{"timestamp": timestampPart, "body": bodyPart, "body_sha256": bodyHashPart}

func parseTemplate(text string) (template, error) {
	var t template
	for text != "" {
		literal, rest, opened := strings.Cut(text, "{")
		if literal != "" {
			t = append(t, part{literalPart, literal})
		}
		if !opened {
			break
		}
		name, rest, closed := strings.Cut(rest, "}")
		header, isHeader := strings.CutPrefix(name, "header:")
		kind, known := placeholders[name]
		switch {
		case !closed:
			return nil, errors.New("close the { with a }")
		case isHeader && header != "":
			t = append(t, part{headerPart, http.CanonicalHeaderKey(header)})
		case known:
			t = append(t, part{kind: kind})
		default:
			return nil, fmt.Errorf("replace {%s} with {body}, {body_sha256}, {timestamp} or {header:Name}", name)
		}
		text = rest
	}
	if !t.uses(bodyPart) && !t.uses(bodyHashPart) {
		return nil, errors.New(`include {body} or {body_sha256}, as in "{timestamp}.{body}"`)
	}
	return t, nil
}

func (t template) uses(kind partKind) bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.kind == kind })
}

// render returns the signed bytes in pieces, so that the body is not copied.
func (t template) render(header http.Header, timestamp string, body []byte) ([][]byte, error) {
	pieces := make([][]byte, len(t))
	for i, p := range t {
		switch p.kind {
		case literalPart:
			pieces[i] = []byte(p.text)
		case headerPart:
			if pieces[i] = []byte(header.Get(p.text)); len(pieces[i]) == 0 {
				return nil, invalid("no %s header", p.text)
			}
		case timestampPart:
			pieces[i] = []byte(timestamp)
		case bodyPart:
			pieces[i] = body
		case bodyHashPart:
			sum := sha256.Sum256(body)
			pieces[i] = hex.AppendEncode(nil, sum[:])
		}
	}
	return pieces, nil
}

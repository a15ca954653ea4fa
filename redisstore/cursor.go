package redisstore

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/task"
)

// position is the id of an entry in an upstream's event stream. Ids follow the
// server's clock, so a failover that loses the last writes reuses none.
type position struct{ ms, seq uint64 }

func parsePosition(s string) (p position, err error) {
	ms, seq, _ := strings.Cut(s, "-")
	if p.ms, err = strconv.ParseUint(ms, 10, 63); err == nil {
		p.seq, err = strconv.ParseUint(seq, 10, 63)
	}
	return p, err
}

func (p position) String() string { return fmt.Sprintf("%d-%d", p.ms, p.seq) }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.ms, q.ms), cmp.Compare(p.seq, q.seq))
}

// MarshalText implements encoding.TextMarshaler.
func (p position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *position) UnmarshalText(text []byte) (err error) {
	*p, err = parsePosition(string(text))
	return err
}

// cursor holds the last position read for each upstream. As text it is
// base64url of "1;name=position;...;", whose last mark shows that it is whole.
type cursor map[string]position

const cursorVersion = "1;"

func parseCursor(text string) (cursor, error) {
	c := cursor{}
	if text == "" {
		return c, nil
	}
	plain, err := base64.RawURLEncoding.DecodeString(text)
	rest, ok := strings.CutPrefix(string(plain), cursorVersion)
	if err != nil || !ok {
		return nil, task.ErrBadCursor
	}
	for rest != "" {
		var pair string
		pair, rest, ok = strings.Cut(rest, ";")
		name, at, _ := strings.Cut(pair, "=")
		if c[name], err = parsePosition(at); err != nil || !ok {
			return nil, task.ErrBadCursor
		}
	}
	return c, nil
}

func (c cursor) String() string {
	plain := []byte(cursorVersion)
	for _, name := range slices.Sorted(maps.Keys(c)) {
		plain = fmt.Appendf(plain, "%s=%s;", name, c[name])
	}
	return base64.RawURLEncoding.EncodeToString(plain)
}

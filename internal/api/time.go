package api

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/yamlfile"
)

// isoTime takes a space for the zone's plus, which is what an unescaped one
// becomes in a query string.
var isoTime = regexp.MustCompile(`^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:Z|UTC|GMT|([-+ ])(\d\d):?(\d\d)?)?)?$`)

// ParseTime reads a time as people and programs write it: RFC 3339 and its
// looser forms (UTC unless a zone is given), an HTTP date, Unix seconds or
// milliseconds, or a duration before now.
func ParseTime(text string, now task.Time) (task.Time, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 1e9 && n < 1e14 {
		if n < 1e11 {
			n *= 1000
		}
		return task.Time(n), nil
	}
	if m := isoTime.FindStringSubmatch(strings.ToUpper(text)); m != nil {
		for i, absent := range map[int]string{4: "00:00", 5: ":00", 7: "00", 8: "00"} {
			if m[i] == "" {
				m[i] = absent
			}
		}
		if m[6] != "-" {
			m[6] = "+"
		}
		strict := fmt.Sprintf("%s-%s-%sT%s%s%s%s:%s", m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8])
		if at, err := time.Parse(time.RFC3339, strict); err == nil {
			return task.At(at), nil
		}
	}
	for _, layout := range []string{time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT"} {
		if at, err := time.Parse(layout, text); err == nil {
			return task.At(at), nil
		}
	}
	if ago, err := yamlfile.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-ago), nil
	}
	return 0, fmt.Errorf("%q is not a time: write 2026-11-02T08:00:00Z, 2026-11-02, Unix seconds, or a duration such as 90m for that long ago", text)
}

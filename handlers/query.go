package handlers

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/yamlfile"
)

const (
	defaultLimit         = 100
	defaultWait, maxWait = 30 * time.Second, time.Hour
)

// allowQuery refuses other parameters, and a query that does not parse: a filter
// that is passed over would widen a bulk cancel.
func allowQuery(allowed []string) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			query, err := url.ParseQuery(c.QueryString())
			if err != nil {
				return api.InvalidRequest.Errorf("malformed query: %v", err)
			}
			for name := range query {
				if len(allowed) == 0 {
					return api.UnknownField.Errorf("unknown parameter %.64q: the route takes none", name)
				} else if !slices.Contains(allowed, name) {
					return api.UnknownField.Errorf("unknown parameter %.64q: the route takes %s", name, strings.Join(allowed, ", "))
				}
			}
			return next(c)
		}
	}
}

// parseFilter reads the filters among the parameters.
func (s *Server) parseFilter(query url.Values) (f task.Filter, err error) {
	for name, values := range query {
		if name == "cursor" || name == "wait" {
			continue
		}
		if slices.ContainsFunc(values, func(v string) bool { return strings.TrimSpace(v) == "" }) {
			return f, api.InvalidRequest.Errorf("%s is empty: give it a value, or leave it out", name)
		}
		if len(values) > 1 && !slices.Contains([]string{"upstream", "state", "type", "label"}, name) {
			return f, api.InvalidRequest.Errorf("%s is given %d times, and takes one value", name, len(values))
		}
	}
	f.Key, f.UpstreamID = query.Get("key"), strings.TrimSpace(query.Get("upstream_id"))
	if f.Upstreams, err = s.parseUpstreams(query["upstream"]); err != nil {
		return f, err
	}
	if f.States, err = parseWords("state", query["state"], task.States); err != nil {
		return f, err
	}
	if f.Labels, err = parseLabels(query["label"]); err != nil {
		return f, err
	}
	switch by, err := parseWords("settled_by", query["settled_by"], task.Settlers); {
	case err != nil:
		return f, err
	case len(by) > 1:
		return f, api.InvalidRequest.Errorf("settled_by takes one value")
	case len(by) == 1:
		f.SettledBy = by[0]
	}
	if query.Has("since") {
		if f.Since, err = api.ParseTime(query.Get("since"), task.Now()); err != nil {
			return f, api.InvalidRequest.Errorf("since: %v", err)
		}
	}
	return f, nil
}

// words splits values at commas, and lowers their case.
func words(values []string) (list []string) {
	for _, value := range values {
		for word := range strings.SplitSeq(value, ",") {
			list = append(list, strings.ToLower(strings.TrimSpace(word)))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func (s *Server) parseUpstreams(values []string) ([]string, error) {
	names, configured := words(values), s.config.UpstreamNames()
	for _, name := range names {
		if !slices.Contains(configured, name) {
			return nil, api.NoSuchUpstream(name, configured)
		}
	}
	if len(names) == 0 {
		return configured, nil
	}
	return names, nil
}

// parseWords takes a state's event type for the state, too.
func parseWords[T ~string](name string, values []string, valid []T) (parsed []T, err error) {
	for _, word := range words(values) {
		value := T(strings.Replace(strings.TrimPrefix(word, "task."), "canceled", "cancelled", 1))
		if !slices.Contains(valid, value) {
			return nil, api.InvalidRequest.Errorf("%s cannot be %.64q: want one of %v", name, word, valid)
		}
		parsed = append(parsed, value)
	}
	return parsed, nil
}

func parseLabels(values []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range values {
		name, value, ok := strings.Cut(pair, ":")
		if !ok {
			return nil, api.InvalidRequest.Errorf("label %.64q must be NAME:VALUE", pair)
		}
		if other, twice := labels[name]; twice && other != value {
			return nil, api.InvalidRequest.Errorf("label %.64q is given two values, and a task must have all labels that are given", name)
		}
		labels[name] = value
	}
	return labels, nil
}

func parseLimit(c echo.Context) (int, error) {
	if !c.QueryParams().Has("limit") {
		return defaultLimit, nil
	}
	limit, err := strconv.Atoi(strings.TrimSpace(c.QueryParam("limit")))
	if err != nil || limit < 1 || limit > api.MaxBatch {
		return 0, api.InvalidRequest.Errorf("limit must be a number from 1 to %d", api.MaxBatch)
	}
	return limit, nil
}

func parseWait(c echo.Context) (time.Duration, error) {
	if !c.QueryParams().Has("wait") {
		return 0, nil
	}
	text := strings.ToLower(strings.TrimSpace(c.QueryParam("wait")))
	switch text {
	case "", "true":
		return defaultWait, nil
	case "false":
		return 0, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	wait, err := yamlfile.ParseDuration(text)
	if err != nil {
		return 0, api.InvalidRequest.Errorf("wait: %v", err)
	}
	return min(wait, maxWait), nil
}

// taskID returns the id in the path.
func (s *Server) taskID(c echo.Context) (task.ID, error) {
	id, ok := task.ParseID(c.Param("id"))
	if !ok {
		return "", api.NotFound.Errorf("%.80q is not a task's id. To find a task by another name, use /v1/tasks?key= or ?upstream_id=", c.Param("id"))
	}
	if !slices.Contains(s.config.UpstreamNames(), id.Upstream()) {
		return "", task.ErrNotFound
	}
	return id, nil
}

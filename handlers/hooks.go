package handlers

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// storeTimeout gets a sender its 503 before the sender's own patience ends.
const storeTimeout = 8 * time.Second

// trimSlash forgives the slash that ends a URL pasted into a vendor's dashboard.
func trimSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		u := c.Request().URL
		u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/"), strings.TrimSuffix(u.RawPath, "/")
		return next(c)
	}
}

// receive answers 200 only after the webhook is stored.
func (s *Server) receive(c echo.Context) error {
	upstream, token := c.Param("upstream"), c.Param("token")
	to, err := s.engine.CheckToken(upstream, token)
	var decision task.Decision
	if err == nil {
		decision, err = s.take(c, upstream, to, token != "")
	}
	if err != nil {
		problem := problemOf(err)
		s.engine.Refused(c.Request().Context(), upstream, task.Refusal{
			At: task.Now(), Status: problem.Status, Reason: problem.Detail, Remote: remoteHost(c.Request()), Task: to.ID,
		})
		return err
	}
	return c.JSONBlob(http.StatusOK, []byte(`{"result":"`+decision+`"}`+"\n"))
}

func (s *Server) take(c echo.Context, upstream string, to task.Addressee, hasToken bool) (task.Decision, error) {
	r, receivedAt := c.Request(), task.Now()
	b, err := s.readBody(c, s.config.Limits.WebhookSize, "limits.webhook_size")
	defer b.release()
	if err != nil {
		return "", err
	}
	path := "/hooks/" + upstream
	if hasToken {
		path += "/REDACTED"
	}
	// A sender that hangs up has still delivered a paid result.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
	defer cancel()
	hook := task.Webhook{Header: r.Header, Raw: b.raw, Body: b.plain, ReceivedAt: receivedAt, HasToken: hasToken}
	return s.engine.Receive(ctx, upstream, to, hook, describeRequest(c, path))
}

// identify lets `gateway doctor` see which gateway a public URL leads to.
func (s *Server) identify(c echo.Context) error {
	id, ok := s.engine.GatewayID(c.Param("upstream"))
	if !ok {
		return api.NotFound.Errorf("no such upstream")
	}
	c.Response().Header().Set(api.GatewayIDHeader, id)
	c.Response().Header().Set(echo.HeaderAllow, http.MethodPost)
	return api.MethodNotAllowed.Errorf("webhooks are sent by POST")
}

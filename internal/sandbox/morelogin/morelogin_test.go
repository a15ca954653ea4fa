package morelogin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// These tests cover the strictness that the gateway's own tests rely on and, passing, never meet.

const (
	localAPI   = LocalMount + "/api"
	firstPhone = `{"id": 1700000000000001}`
)

func withTeam(t *testing.T, test func(*testing.T, *Team)) {
	synctest.Test(t, func(t *testing.T) {
		team := New(Options{MinDuration: time.Minute, MaxDuration: time.Minute})
		defer team.Close()
		test(t, team)
	})
}

func (t *Team) send(method, target, authorization, body string) (int, gjson.Result) {
	req := httptest.NewRequest(method, target, strings.NewReader(body))
	req.Header.Set("Authorization", authorization)
	w := httptest.NewRecorder()
	t.ServeHTTP(w, req)
	return w.Code, gjson.Parse(w.Body.String())
}

func (t *Team) local(route, body string) gjson.Result {
	_, reply := t.send(http.MethodPost, localAPI+route, "", body)
	return reply
}

func TestTokenExpires(t *testing.T) {
	withTeam(t, func(t *testing.T, team *Team) {
		_, grant := team.send(http.MethodPost, OpenMount+tokenRoute, "",
			`{"client_id": `+ClientID+`, "client_secret": "`+ClientSecret+`", "grant_type": "client_credentials"}`)
		status := func() int {
			status, _ := team.send(http.MethodPost, OpenMount+"/cloudphone/page", "Bearer "+grant.Get("data.access_token").Str, "{}")
			return status
		}
		assert.Equal(t, http.StatusOK, status())
		time.Sleep(time.Hour)
		assert.Equal(t, http.StatusUnauthorized, status())
	})
}

func TestRateLimit(t *testing.T) {
	withTeam(t, func(t *testing.T, team *Team) {
		for range callsPerMinute {
			require.Zero(t, team.local("/cloudphone/info", firstPhone).Get("code").Int())
		}
		assert.EqualValues(t, 429, team.local("/cloudphone/info", firstPhone).Get("code").Int())
		time.Sleep(time.Minute)
		assert.Zero(t, team.local("/cloudphone/info", firstPhone).Get("code").Int())
		assert.Equal(t, 1, team.Ledger().Throttled)
	})
}

func TestPhoneIsBilledAndShowsPasswords(t *testing.T) {
	withTeam(t, func(t *testing.T, team *Team) {
		team.local("/cloudphone/powerOn", firstPhone)
		assert.EqualValues(t, 33323, team.local("/cloudphone/powerOn", firstPhone).Get("code").Int())
		time.Sleep(3 * time.Minute)
		row := team.local("/cloudphone/page", "{}").Get("data.dataList.0")
		assert.EqualValues(t, phoneOn, row.Get("envStatus").Int())
		assert.Contains(t, row.Raw, ADBPassword)
		assert.Contains(t, row.Raw, ProxyPassword)

		team.local("/cloudphone/powerOff", firstPhone)
		time.Sleep(time.Hour)
		assert.InDelta(t, 3, team.Ledger().PhoneMinutes, 1e-9)
		assert.Empty(t, team.Ledger().PhonesOn)
	})
}

func TestStorageRefusesCredentialsAndAnEarlyComplete(t *testing.T) {
	withTeam(t, func(t *testing.T, team *Team) {
		place := team.local("/cloudstorage/upload/init", `{"fileNames": ["a.txt"]}`).Get("data.0")
		complete := func() int64 {
			return team.local("/cloudstorage/upload/complete", `{"id": `+place.Get("id").Raw+`}`).Get("code").Int()
		}
		status, _ := team.send(http.MethodPut, place.Get("presignedUrl").Str, LocalAPIKey, "text")
		assert.Equal(t, http.StatusBadRequest, status)
		assert.NotZero(t, complete())

		status, _ = team.send(http.MethodPut, place.Get("presignedUrl").Str, "", "text")
		assert.Equal(t, http.StatusOK, status)
		assert.NotZero(t, complete(), "the early complete deleted the record")
	})
}

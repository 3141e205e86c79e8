package gitlabtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// object is JSON as it goes over the wire. The client library's types are not used, so that they are tested too.
type object = map[string]any

// refusal is an error as the API gives it.
type refusal struct {
	status     int
	body       object
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("GitLab refuses with %d: %v", r.status, r.body) }

func refuse(status int, message any) error {
	return &refusal{status: status, body: object{"message": message}}
}

func notFound(what string) error { return refuse(http.StatusNotFound, "404 "+what+" Not Found") }

func invalid(field, why string) error {
	return refuse(http.StatusBadRequest, object{field: []string{why}})
}

func tooManyRequests(wait time.Duration) error {
	message := object{"error": "This endpoint has been requested too many times. Try again later."}
	return &refusal{status: http.StatusTooManyRequests, body: object{"message": message}, retryAfter: wait}
}

var (
	errUnauthorized = refuse(http.StatusUnauthorized, "401 Unauthorized")
	errForbidden    = refuse(http.StatusForbidden, "403 Forbidden")
	errNotFound     = refuse(http.StatusNotFound, "404 Not found")
)

// request is one call of the API.
type request struct {
	*http.Request
	params object // from the query and the body
	user   User
	job    *Job // when a job token was given

	base   string // the server's address
	header http.Header
	status int
}

func (r *request) parse() error {
	r.params = object{}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		var body object
		decoder := json.NewDecoder(r.Body)
		decoder.UseNumber()
		if err := decoder.Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			return refuse(http.StatusBadRequest, "Invalid JSON format")
		}
		for name, value := range body {
			r.params[name] = value
		}
	}
	if err := r.ParseForm(); err != nil {
		return refuse(http.StatusBadRequest, "400 Bad request")
	}
	for name, values := range r.Form {
		// Rails reads filter[scope]=x as an object.
		if outer, inner, nested := strings.Cut(strings.TrimSuffix(name, "]"), "["); nested {
			fields, _ := r.params[outer].(object)
			if fields == nil {
				fields = object{}
			}
			fields[inner], r.params[outer] = values[0], fields
		} else {
			r.params[name] = values[0]
		}
	}
	return nil
}

func (r *request) has(name string) bool { return r.params[name] != nil }

func (r *request) text(name string) string {
	if !r.has(name) {
		return ""
	}
	return fmt.Sprint(r.params[name])
}

func (r *request) flag(name string, absent bool) bool {
	return r.text(name) == "true" || !r.has(name) && absent
}

// allows reports whether a filter is absent or has the given value.
func (r *request) allows(name string, value any) bool {
	return !r.has(name) || r.text(name) == fmt.Sprint(value)
}

// after reports whether a filter such as updated_after is absent or not later than t.
func (r *request) after(name string, t time.Time) bool {
	since, err := time.Parse(time.RFC3339, r.text(name))
	return err != nil || !t.Before(since)
}

func (r *request) missing(names ...string) error {
	if i := slices.IndexFunc(names, func(name string) bool { return !r.has(name) }); i >= 0 {
		return &refusal{status: http.StatusBadRequest, body: object{"error": names[i] + " is missing"}}
	}
	return nil
}

func (r *request) id(name string) int64 {
	id, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return id
}

func (r *request) thread() Thread {
	return Thread{Issue: strings.Contains(r.Pattern, "/issues/"), IID: r.id("iid")}
}

// page answers with one page of the items that pass keep (B1.4). An item that show turns into nil
// is dropped afterwards, which makes a short page (B1.3).
func page[T any](r *request, items []T, keep func(T) bool, show func(T) object) []object {
	if keep != nil {
		items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
	}
	number, _ := strconv.Atoi(r.text("page"))
	size, _ := strconv.Atoi(r.text("per_page"))
	number, size = max(number, 1), min(cmp.Or(max(size, 0), 20), 100)

	r.header.Set("X-Page", strconv.Itoa(number))
	r.header.Set("X-Per-Page", strconv.Itoa(size))
	r.header.Set("X-Next-Page", "")
	if number*size < len(items) {
		next := r.URL.Query()
		next.Set("page", strconv.Itoa(number+1))
		r.header.Set("X-Next-Page", next.Get("page"))
		r.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, r.base, r.URL.EscapedPath(), next.Encode()))
	}
	shown := []object{}
	for _, item := range items[min((number-1)*size, len(items)):min(number*size, len(items))] {
		if o := show(item); o != nil {
			shown = append(shown, o)
		}
	}
	return shown
}

// newestFirst is the default order of most lists.
func newestFirst[T any](r *request, items []T) []T {
	items = slices.Clone(items)
	if r.text("sort") != "asc" {
		slices.Reverse(items)
	}
	return items
}

func respond(w http.ResponseWriter, status int, body any, err error) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		status, body = refused.status, refused.body
		if refused.retryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(refused.retryAfter.Seconds())))
		}
	} else if err != nil {
		status, body = http.StatusInternalServerError, object{"message": err.Error()}
	}
	if file, isFile := body.([]byte); isFile {
		w.WriteHeader(status)
		_, _ = w.Write(file)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if status != http.StatusNoContent {
		_ = json.NewEncoder(w).Encode(body)
	}
}

func timeJSON(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

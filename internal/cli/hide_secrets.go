package cli

import "regexp"

const hidden = "[hidden]"

// Brokers give out no secret setting, but a URL in a log or an error may have a secret in its user or its query.
var (
	urlUser  = regexp.MustCompile(`(\w://)[^\s/"]*@`)
	urlQuery = regexp.MustCompile(`(\w://[^\s?"]*\?)(?:[^\s"\\]|\\u)+`)
)

// hideURLSecrets hides those parts of URLs, in plain text or in JSON.
func hideURLSecrets(text string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "${1}"+hidden+"@"), "${1}"+hidden)
}

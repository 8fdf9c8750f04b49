package web_test

import "testing"

func TestConnectionListSearchesByNameUserAndAddress(t *testing.T) {
	f := newSignedInFixture(t)
	for _, queue := range []string{"billing", "shipping"} {
		f.mustRequest("PUT /v1/queues/"+queue, "")
		f.startConsumer(queue, 1)
	}
	f.openView("#/connections", "Connections")
	for _, searchTerm := range []string{"guest", "127.0.0.1"} {
		f.fillField("q", "/^Ship/")
		f.assertTexts("tbody .tag", "shipping-worker")
		f.fillField("q", searchTerm)
		f.assertVisible(".pager", "1–2 of 2")
	}
	f.mustRequest("GET /api/connections?page=1&name=shipping", "", `"filtered_count":0`) // without by_client, name matches only the connection name, as in RabbitMQ
}

package management

import (
	"net/http"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

// @Summary	List the policies
// @Tags		policies
// @Success	200	{array}	definitions.Policy	"Highest priority first"
// @x-listing	"pages"
// @Router		/api/policies [get]
// @Router		/api/policies/{vhost} [get]
func (a *API) listPolicies(req *httpx.Request) error {
	policies, err := a.topology.CollectFromVHosts(req, func(v *core.VHost) (list []definitions.Policy) {
		for _, policy := range v.Policies() {
			list = append(list, definitions.PolicyOf(v.Name(), policy))
		}
		return list
	})
	if err != nil {
		return err
	}
	return req.WriteList(policies, func(p definitions.Policy) string { return p.Name })
}

// @Summary		Get a policy
// @Description	Needs the `policymaker` tag.
// @Tags			policies
// @Success		200	{object}	definitions.Policy
// @Router			/api/policies/{vhost}/{policy} [get]
func getPolicy(req *httpx.Request) error {
	v, err := resolveVHost(req)
	if err != nil {
		return err
	}
	for _, policy := range v.Policies() {
		if policy.Name == req.PathParam("policy") {
			return req.WriteObject(definitions.PolicyOf(v.Name(), policy))
		}
	}
	return httpx.NewProblem(http.StatusNotFound, "no policy '%s' in vhost '%s'", req.PathParam("policy"), v.Name())
}

// @Summary		Create or replace a policy
// @Description	Needs the `policymaker` tag. It applies at once to the queues and exchanges that exist.
// @Tags			policies
// @Param			settings	body	definitions.PolicySettings	true	"What it applies to, and what it sets"
// @Success		201			"It is new"
// @Success		204			"It replaces one"
// @Router			/api/policies/{vhost}/{policy} [put]
func putPolicy(req *httpx.Request) error {
	v, err := resolveVHost(req)
	if err != nil {
		return err
	}
	var settings definitions.PolicySettings
	if err := decodeLenient(req, &settings); err != nil {
		return err
	}
	policy, err := settings.Spec(req.PathParam("policy"))
	if err != nil {
		return err
	}
	return req.WriteChangeResult(v.PutPolicy(policy))
}

// @Summary		Delete a policy
// @Description	Needs the `policymaker` tag.
// @Tags			policies
// @Success		204	"It is gone, and so are its effects"
// @Router			/api/policies/{vhost}/{policy} [delete]
func deletePolicy(req *httpx.Request) error {
	v, err := resolveVHost(req)
	if err == nil {
		err = v.DeletePolicy(req.PathParam("policy"))
	}
	return req.WriteChangeResult(false, err)
}

/* catalog/iam_policy.h: the least AWS IAM policy that lets Sinter work on the surveyed tables. */
#ifndef SN_CATALOG_IAM_POLICY_H
#define SN_CATALOG_IAM_POLICY_H

#include "catalog/survey.h"

/* A policy document, as a new reference. NULL if nothing that was found needs rights in AWS. */
json_t *sn_iam_policy(const sn_survey *survey, const sn_catalog *catalog, bool for_maintenance);

#endif

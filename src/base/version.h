/* base/version.h: which build this is. */
#ifndef SN_BASE_VERSION_H
#define SN_BASE_VERSION_H

/* "X.Y.Z" */
const char *sn_version(void);

/* "sinter version X.Y.Z (build H)", a form that parquet-java can parse as `created_by`. */
const char *sn_version_line(void);

#endif

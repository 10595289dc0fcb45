/* The tags that quantd reads and sets on model versions. docs/team.md explains each. */
#ifndef QD_REGISTRY_TAGS_H
#define QD_REGISTRY_TAGS_H

/* On a source version */
#define QD_TAG_OPTIONS "quantd.options"
#define QD_TAG_STATE "quantd.state"
#define QD_TAG_RESULT "quantd.result"
#define QD_TAG_ERROR "quantd.error"
#define QD_TAG_REMEDY "quantd.remedy"
#define QD_TAG_REPORT "quantd.report"
#define QD_TAG_STAMP "quantd.stamp" /* its creation time, which a copy of it does not share */

/* On a result */
#define QD_TAG_SOURCE "quantd.source"
#define QD_TAG_DIGEST "quantd.digest" /* of all that it was made from */
#define QD_TAG_SUMMARY "quantd.summary"
#define QD_TAG_SNR "quantd.snr_db"
#define QD_TAG_TASK "quantd.%s" /* with the metric: accuracy or rmse */
#define QD_TAG_FLOAT_TASK "quantd.float_%s"

#endif

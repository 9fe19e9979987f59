/-!
The budget filter. A cost is a share of mu squared, a mu squared or an extra delta: each adds up,
and the Python adds them as exact fractions.
-/
namespace Hushtab

/-- What has been spent after one more request. A refused request changes nothing. -/
def charge (cap spent cost : Rat) : Rat :=
  if 0 ≤ cost ∧ spent + cost ≤ cap then spent + cost else spent

/-- Whatever is requested, in whatever order, the total never passes the cap. -/
theorem filter_within_cap (cap : Rat) (requests : List Rat) {spent : Rat} (start : spent ≤ cap) :
    requests.foldl (charge cap) spent ≤ cap := by
  induction requests generalizing spent with
  | nil => exact start
  | cons cost _ ih => exact ih (by unfold charge; grind)

/-- No request gives budget back. -/
theorem filter_never_refunds (cap spent : Rat) (requests : List Rat) :
    spent ≤ requests.foldl (charge cap) spent := by
  induction requests generalizing spent with
  | nil => exact Rat.le_refl
  | cons cost _ ih => exact Rat.le_trans (by unfold charge; grind) (ih (charge cap spent cost))

end Hushtab

// An LTE downlink on one 5 MHz carrier: proportional-fair scheduling, full buffers, and fading from a trace file.
// hetnet.py lays it out, through three more commands:
//
//   site CELL X Y            Put a cell somewhere.
//   place UE X Y LOSS...     Put a UE somewhere, with its loss in dB to each cell.
//   attach UE CELL           Give a UE its first cell.
#include "remora.h"

#include <ns3/internet-module.h>
#include <ns3/propagation-module.h>
#include <ns3/spectrum-module.h>

using namespace ns3;
using remora::Read;

// Grants no uplink blocks for data. Random access, CQI and HARQ feedback need no such grant.
struct NoUplinkData : LteFrNoOpAlgorithm
{
    static TypeId GetTypeId()
    {
        static TypeId id = TypeId("NoUplinkData").SetParent<LteFrNoOpAlgorithm>().AddConstructor<NoUplinkData>();
        return id;
    }

    bool DoIsUlRbgAvailableForUe(int, uint16_t) override
    {
        return false;
    }
};

// An uplink on which only a UE's own cell hears it. The others would throw its messages away.
struct OwnCellOnly : PropagationLossModel
{
    std::map<Ptr<MobilityModel>, Ptr<LteUeRrc>> ues;
    std::map<Ptr<MobilityModel>, uint16_t> cellIds;

    double DoCalcRxPower(double powerDbm, Ptr<MobilityModel> ue, Ptr<MobilityModel> cell) const override
    {
        return ues.at(ue)->GetCellId() == cellIds.at(cell) ? powerDbm : -INFINITY;
    }

    int64_t DoAssignStreams(int64_t) override
    {
        return 0;
    }
};

Ptr<MobilityModel> Mobility(Ptr<NetDevice> device)
{
    return device->GetNode()->GetObject<MobilityModel>();
}

void Move(Ptr<NetDevice> device, std::istream& line)
{
    auto x = Read<double>(line);
    Mobility(device)->SetPosition({x, Read<double>(line), 0});
}

int main(int argc, char** argv)
{
    uint32_t cellCount = 0, ueCount = 0;
    std::string fadingFile;
    CommandLine arguments;
    arguments.AddValue("cells", "How many cells", cellCount);
    arguments.AddValue("ues", "How many UEs", ueCount);
    arguments.AddValue("fading", "The fading trace: 25 resource blocks by 10,000 ms, in dB", fadingFile);
    arguments.Parse(argc, argv);

    GlobalValue::Bind("SchedulerType", StringValue("ns3::PriorityQueueScheduler")); // Of events: the quickest here.
    Config::SetDefault("ns3::LteEnbRrc::SrsPeriodicity", UintegerValue(80)); // Room for every UE on one cell.
    Config::SetDefault("ns3::LteUePhy::EnableRlfDetection", BooleanValue(false)); // A starved UE stays where it is put.
    auto lte = CreateObject<LteHelper>();
    auto epc = CreateObject<PointToPointEpcHelper>(); // X2 needs it.
    lte->SetEpcHelper(epc);
    lte->SetSchedulerType("ns3::PfFfMacScheduler");
    lte->SetFfrAlgorithmType(NoUplinkData::GetTypeId().GetName());
    lte->SetPathlossModelType(MatrixPropagationLossModel::GetTypeId());
    lte->SetFadingModel("ns3::TraceFadingLossModel");
    lte->SetFadingModelAttribute("TraceFilename", StringValue(fadingFile));
    lte->SetFadingModelAttribute("RbNum", UintegerValue(25));

    NodeContainer cellNodes(cellCount), ueNodes(ueCount);
    MobilityHelper().Install(NodeContainer(cellNodes, ueNodes));
    NetDeviceContainer cells = lte->InstallEnbDevice(cellNodes), ues = lte->InstallUeDevice(ueNodes);
    InternetStackHelper().Install(ueNodes);
    epc->AssignUeIpv4Address(ues);
    lte->AddX2Interface(cellNodes);

    auto uplink = CreateObject<OwnCellOnly>();
    lte->GetUplinkSpectrumChannel()->GetPropagationLossModel()->SetNext(uplink);
    // RLC's saturation mode gives full buffers with no packets to simulate. The helper switches it off under an EPC.
    for (uint32_t i = 0; i < cellCount; i++)
    {
        auto cell = cells.Get(i)->GetObject<LteEnbNetDevice>();
        cell->GetRrc()->SetAttribute("EpsBearerToRlcMapping", EnumValue(LteEnbRrc::RLC_SM_ALWAYS));
        uplink->cellIds[Mobility(cell)] = cell->GetCellId();
    }
    for (uint32_t i = 0; i < ueCount; i++)
    {
        auto ue = ues.Get(i)->GetObject<LteUeNetDevice>();
        ue->GetRrc()->SetUseRlcSm(true);
        uplink->ues[Mobility(ue)] = ue->GetRrc();
    }

    remora::Commands commands;
    commands["site"] = [&](std::istream& line) { Move(cells.Get(Read<uint32_t>(line)), line); };
    commands["place"] = [&](std::istream& line) {
        auto ue = ues.Get(Read<uint32_t>(line));
        Move(ue, line);
        for (uint32_t i = 0; i < cellCount; i++)
        {
            auto lossDb = Read<double>(line);
            for (auto channel : {lte->GetDownlinkSpectrumChannel(), lte->GetUplinkSpectrumChannel()})
            {
                auto losses = DynamicCast<MatrixPropagationLossModel>(channel->GetPropagationLossModel());
                losses->SetLoss(Mobility(cells.Get(i)), Mobility(ue), lossDb);
            }
        }
    };
    commands["attach"] = [&](std::istream& line) {
        auto ue = ues.Get(Read<uint32_t>(line));
        lte->Attach(ue, cells.Get(Read<uint32_t>(line)));
    };
    remora::Run(cells, ues, commands);
    Simulator::Destroy();
}
